"""`paddle.distributed`."""

from oarlock.paddle.distributed import fleet
from oarlock.paddle.distributed.collective import *
from oarlock.paddle.distributed.entry_attr import CountFilterEntry, ProbabilityEntry, ShowClickEntry
from oarlock.paddle.fluid.dygraph.parallel import ParallelEnv
