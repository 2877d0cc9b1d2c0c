"""`paddle.distributed`."""

from oarlock.frontend.dygraph.parallel import ParallelEnv
from oarlock.paddle.distributed import fleet
from oarlock.paddle.distributed.collective import *
from oarlock.paddle.distributed.entry_attr import CountFilterEntry, ProbabilityEntry, ShowClickEntry
