"""`fluid.layers`. The private modules hold one family each; the public ones are the paths that Paddle had."""

from oarlock.paddle.fluid.layers import (
    collective,
    control_flow,
    detection,
    device,
    distributions,
    io,
    learning_rate_scheduler,
    loss,
    metric_op,
    nn,
    ops,
    sequence_lod,
    tensor,
    utils,
)
from oarlock.paddle.fluid.layers.control_flow import *
from oarlock.paddle.fluid.layers.detection import *
from oarlock.paddle.fluid.layers.distributions import *
from oarlock.paddle.fluid.layers.io import *
from oarlock.paddle.fluid.layers.learning_rate_scheduler import *
from oarlock.paddle.fluid.layers.loss import *
from oarlock.paddle.fluid.layers.metric_op import *
from oarlock.paddle.fluid.layers.nn import *
from oarlock.paddle.fluid.layers.ops import *
from oarlock.paddle.fluid.layers.rnn import *
from oarlock.paddle.fluid.layers.tensor import *
