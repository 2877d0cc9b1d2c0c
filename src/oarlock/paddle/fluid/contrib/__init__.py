"""`fluid.contrib`."""

from oarlock.paddle.fluid.contrib import reader
from oarlock.paddle.fluid.contrib.reader import distributed_batch_reader
