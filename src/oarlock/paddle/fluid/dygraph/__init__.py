"""`fluid.dygraph`: operators that run at once."""

from oarlock.paddle.fluid.dygraph import base, checkpoint
from oarlock.paddle.fluid.dygraph.base import *
from oarlock.paddle.fluid.dygraph.checkpoint import load_dygraph
