"""`paddle.static.amp`: mixed-precision training of programs."""

from oarlock.paddle.fluid.contrib.mixed_precision import *
