"""The families that one release or another kept in `layers.nn`."""

from oarlock.frontend.layers.arithmetic import *
from oarlock.frontend.layers.shapes import *
from oarlock.frontend.layers.tensors import assign, concat, fill_constant, zeros  # noqa: F401
from oarlock.paddle.fluid.layers._algebra import *
from oarlock.paddle.fluid.layers._channel_scaling import *
from oarlock.paddle.fluid.layers._convolution import *
from oarlock.paddle.fluid.layers._crf import *
from oarlock.paddle.fluid.layers._cropping import *
from oarlock.paddle.fluid.layers._ctc import *
from oarlock.paddle.fluid.layers._dense import *
from oarlock.paddle.fluid.layers._effects import *
from oarlock.paddle.fluid.layers._feature_maps import *
from oarlock.paddle.fluid.layers._features import *
from oarlock.paddle.fluid.layers._filled import *
from oarlock.paddle.fluid.layers._ids import *
from oarlock.paddle.fluid.layers._matrices import *
from oarlock.paddle.fluid.layers._normalization import *
from oarlock.paddle.fluid.layers._pooling import *
from oarlock.paddle.fluid.layers._random import *
from oarlock.paddle.fluid.layers._rare_losses import *
from oarlock.paddle.fluid.layers._recurrent import *
from oarlock.paddle.fluid.layers._resize import *
from oarlock.paddle.fluid.layers._roi_pooling import *
from oarlock.paddle.fluid.layers._sampled import *
from oarlock.paddle.fluid.layers._sequence_pool import *
from oarlock.paddle.fluid.layers._structured import *
from oarlock.paddle.fluid.layers._units import *
from oarlock.paddle.fluid.layers._warping import *
from oarlock.paddle.fluid.layers.control_flow import *
from oarlock.paddle.fluid.layers.loss import *
from oarlock.paddle.fluid.layers.ops import *
from oarlock.paddle.fluid.layers.sequence_lod import *
