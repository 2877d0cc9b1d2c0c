"""The built-in layers. Each takes sizes first, as in 1.8, or a `name_scope`, as in 1.5 and 1.6."""

from oarlock.paddle.fluid.dygraph._dense import *
from oarlock.paddle.fluid.dygraph._losses import *
from oarlock.paddle.fluid.dygraph._normalization import *
from oarlock.paddle.fluid.dygraph._units import *
from oarlock.paddle.fluid.dygraph._windows import *
