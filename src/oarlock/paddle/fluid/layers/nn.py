"""The families that one release or another kept in `layers.nn`."""

from oarlock.frontend.layers.arithmetic import *
from oarlock.frontend.layers.convolution import *
from oarlock.frontend.layers.creation import *
from oarlock.frontend.layers.dense import *
from oarlock.frontend.layers.effects import *
from oarlock.frontend.layers.feature_maps import *
from oarlock.frontend.layers.logic import *
from oarlock.frontend.layers.matrices import *
from oarlock.frontend.layers.normalization import *
from oarlock.frontend.layers.pooling import *
from oarlock.frontend.layers.random import *
from oarlock.frontend.layers.recurrent_steps import *
from oarlock.frontend.layers.sampled_losses import *
from oarlock.frontend.layers.shapes import *
from oarlock.frontend.layers.tensors import assign, concat, fill_constant, zeros  # noqa: F401
from oarlock.paddle.fluid.layers._ids import *
from oarlock.paddle.fluid.layers._recurrent import *
from oarlock.paddle.fluid.layers._resize import *
from oarlock.paddle.fluid.layers._roi_pooling import *
from oarlock.paddle.fluid.layers._sequence_labeling import *
from oarlock.paddle.fluid.layers.control_flow import *
from oarlock.paddle.fluid.layers.loss import *
from oarlock.paddle.fluid.layers.ops import *
from oarlock.paddle.fluid.layers.sequence_lod import *
