"""`fluid.contrib`."""

from oarlock.paddle.fluid.contrib import layers, memory_usage_calc, reader
from oarlock.paddle.fluid.contrib.layers import *
from oarlock.paddle.fluid.contrib.memory_usage_calc import memory_usage
from oarlock.paddle.fluid.contrib.reader import distributed_batch_reader
