"""`fluid.contrib.slim`."""

from oarlock.paddle.fluid.contrib.slim import quantization
