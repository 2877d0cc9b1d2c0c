"""`fluid.contrib.layers`."""

from oarlock.paddle.fluid.contrib.layers.metric_op import *
from oarlock.paddle.fluid.contrib.layers.nn import *
from oarlock.paddle.fluid.contrib.layers.rnn_impl import *
