"""`paddle.nn`: 2.x's layers. They work in static programs and in dygraph mode."""

from oarlock.frontend.dygraph.containers import LayerList, ParameterList, Sequential
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.optim.clipping import GradientClipByGlobalNorm as ClipGradByGlobalNorm
from oarlock.frontend.optim.clipping import GradientClipByNorm as ClipGradByNorm
from oarlock.frontend.optim.clipping import GradientClipByValue as ClipGradByValue
from oarlock.paddle.fluid.dygraph import BatchNorm, SpectralNorm
from oarlock.paddle.nn import functional, initializer, layer, utils
from oarlock.paddle.nn.layer import loss
from oarlock.paddle.nn.layer.activation import *
from oarlock.paddle.nn.layer.attention import *
from oarlock.paddle.nn.layer.cells import *
from oarlock.paddle.nn.layer.common import *
from oarlock.paddle.nn.layer.container import *
from oarlock.paddle.nn.layer.conv import *
from oarlock.paddle.nn.layer.loss import *
from oarlock.paddle.nn.layer.norm import *
from oarlock.paddle.nn.layer.pooling import *
from oarlock.paddle.nn.layer.resize import *
from oarlock.paddle.nn.layer.rnn import *
from oarlock.paddle.nn.layer.transformer import *
