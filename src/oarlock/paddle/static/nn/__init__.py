"""`paddle.static.nn`: the layers that make their own parameters, control flow and sequences."""

from oarlock.frontend.layers.branches import case, switch_case
from oarlock.frontend.layers.convolution import conv2d, conv2d_transpose, conv3d, conv3d_transpose
from oarlock.frontend.layers.dense import bilinear_tensor_product
from oarlock.frontend.layers.effects import py_func
from oarlock.frontend.layers.loops import StaticRNN, while_loop
from oarlock.frontend.layers.normalization import (
    batch_norm,
    data_norm,
    group_norm,
    instance_norm,
    layer_norm,
    spectral_norm,
)
from oarlock.frontend.layers.sampled_losses import nce
from oarlock.frontend.layers.tensors import create_parameter
from oarlock.paddle.fluid.input import embedding
from oarlock.paddle.fluid.layers import (
    continuous_value_model,
    crf_decoding,
    row_conv,
)
from oarlock.paddle.fluid.layers.detection import multi_box_head
from oarlock.paddle.static.nn import common
from oarlock.paddle.static.nn.common import *
from oarlock.paddle.static.nn.sequence_lod import *
