"""Data parallelism in dygraph mode: a process for each share of the batch."""

# ruff: noqa: F401

from oarlock.frontend.dygraph.parallel import *
from oarlock.frontend.dygraph.parallel import Env, ParallelStrategy, sync_params_buffers
from oarlock.frontend.dygraph.parallel import __all__ as __all__
