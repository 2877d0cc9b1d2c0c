"""`paddle.nn.functional`, in the modules where Paddle has them."""

from oarlock.paddle.nn.functional.activation import *
from oarlock.paddle.nn.functional.common import *
from oarlock.paddle.nn.functional.conv import *
from oarlock.paddle.nn.functional.distance import *
from oarlock.paddle.nn.functional.extension import *
from oarlock.paddle.nn.functional.flash_attention import *
from oarlock.paddle.nn.functional.input import *
from oarlock.paddle.nn.functional.loss import *
from oarlock.paddle.nn.functional.norm import *
from oarlock.paddle.nn.functional.pooling import *
from oarlock.paddle.nn.functional.sparse_attention import *
from oarlock.paddle.nn.functional.vision import *
