"""`fluid.dygraph`: operators that run at once."""

from oarlock.paddle.fluid.dygraph import base, checkpoint, learning_rate_scheduler
from oarlock.paddle.fluid.dygraph.base import *
from oarlock.paddle.fluid.dygraph.checkpoint import load_dygraph
from oarlock.paddle.fluid.dygraph.learning_rate_scheduler import *
