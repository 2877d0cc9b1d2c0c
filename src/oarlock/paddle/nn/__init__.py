"""`paddle.nn`: 2.x's layers. They work in static programs and in dygraph mode."""

from oarlock.frontend.dygraph.layer import Layer
from oarlock.paddle.nn import clip, decode, functional, initializer, layer, utils
from oarlock.paddle.nn.clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from oarlock.paddle.nn.decode import *
from oarlock.paddle.nn.functional import diag_embed
from oarlock.paddle.nn.layer import common, container, conv, loss, norm, rnn, transformer, vision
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
from oarlock.paddle.nn.utils import remove_weight_norm, spectral_norm, weight_norm
