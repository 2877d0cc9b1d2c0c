"""`fluid.dygraph`, as far as reading its saved weights needs. Eager execution is not supported."""

from oarlock.paddle.fluid.dygraph import base, checkpoint
from oarlock.paddle.fluid.dygraph.base import enabled, guard
from oarlock.paddle.fluid.dygraph.checkpoint import load_dygraph
