"""`fluid.contrib.layers`."""

from oarlock.paddle.fluid.contrib.layers.rnn_impl import *
from oarlock.paddle.fluid.layers._suppression import multiclass_nms2 as multiclass_nms2
