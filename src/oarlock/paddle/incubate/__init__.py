"""`paddle.incubate`."""

from oarlock.paddle.incubate import asp
from oarlock.paddle.incubate._graphs import *
from oarlock.paddle.incubate._softmax import softmax_mask_fuse, softmax_mask_fuse_upper_triangle
from oarlock.paddle.incubate.optimizer import LookAhead, ModelAverage
