"""The API of 2017. Its layers make a graph of their own, which is lowered to a Program when it has to run."""

from oarlock.paddle.v2 import (
    activation,
    attr,
    data_feeder,
    data_type,
    evaluator,
    layer,
    pooling,
    topology,
)
from oarlock.paddle.v2._flags import init
