"""The layers of `paddle.nn`, in the modules where Paddle has them."""

from oarlock.frontend.dygraph.layer import Layer
from oarlock.paddle.nn.layer.activation import *
from oarlock.paddle.nn.layer.common import *
from oarlock.paddle.nn.layer.container import *
from oarlock.paddle.nn.layer.conv import *
from oarlock.paddle.nn.layer.distance import *
from oarlock.paddle.nn.layer.loss import *
from oarlock.paddle.nn.layer.norm import *
from oarlock.paddle.nn.layer.pooling import *
from oarlock.paddle.nn.layer.rnn import *
from oarlock.paddle.nn.layer.transformer import *
from oarlock.paddle.nn.layer.vision import *
