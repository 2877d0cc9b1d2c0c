"""`paddle.nn.functional`."""

from oarlock.frontend.layers.matrices import diag_embed
from oarlock.paddle.fluid.layers import (
    dice_loss,
    gather_tree,
    log_loss,
    sequence_mask,
    softmax_with_cross_entropy,
    square_error_cost,
)
from oarlock.paddle.nn.functional._dropout import *
from oarlock.paddle.nn.functional.activation import *
from oarlock.paddle.nn.functional.common import *
from oarlock.paddle.nn.functional.conv import *
from oarlock.paddle.nn.functional.loss import *
from oarlock.paddle.nn.functional.norm import *
from oarlock.paddle.nn.functional.pooling import *
from oarlock.paddle.nn.functional.resize import *
from oarlock.paddle.nn.functional.shuffling import *
from oarlock.paddle.nn.functional.vision import *
