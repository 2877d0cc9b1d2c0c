"""The API of 2017. Its layers make a graph of their own, which is lowered to a Program when it has to run."""

from oarlock.paddle.trainer import config_parser as _config_parser
from oarlock.paddle.v2 import (
    activation,
    attr,
    data_feeder,
    data_type,
    dataset,
    evaluator,
    event,
    image,
    inference,
    layer,
    minibatch,
    networks,
    op,
    optimizer,
    parameters,
    plot,
    pooling,
    reader,
    topology,
    trainer,
)
from oarlock.paddle.v2._flags import init
from oarlock.paddle.v2.inference import infer, save_inference_model
from oarlock.paddle.v2.minibatch import batch
