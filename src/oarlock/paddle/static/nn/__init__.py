"""`paddle.static.nn`: the layers that make their own parameters, control flow and sequences."""

from oarlock.paddle.fluid.input import embedding
from oarlock.paddle.fluid.layers import (
    batch_norm,
    bilinear_tensor_product,
    continuous_value_model,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
    create_parameter,
    crf_decoding,
    group_norm,
    instance_norm,
    layer_norm,
    nce,
    row_conv,
    sequence_concat,
    sequence_conv,
    sequence_enumerate,
    sequence_expand,
    sequence_expand_as,
    sequence_first_step,
    sequence_last_step,
    sequence_pad,
    sequence_pool,
    sequence_reshape,
    sequence_reverse,
    sequence_scatter,
    sequence_slice,
    sequence_softmax,
    sequence_unpad,
    spectral_norm,
)
from oarlock.paddle.fluid.layers._channel_scaling import data_norm
from oarlock.paddle.fluid.layers._effects import py_func
from oarlock.paddle.fluid.layers._ssd import multi_box_head
from oarlock.paddle.fluid.layers.control_flow import StaticRNN, case, switch_case, while_loop
from oarlock.paddle.static.nn import common
from oarlock.paddle.static.nn.common import *
