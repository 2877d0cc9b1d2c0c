"""`paddle.distributed`."""

from oarlock.paddle.distributed import fleet, parallel, sharding
from oarlock.paddle.distributed._objects import *
from oarlock.paddle.distributed._unsupported import *
from oarlock.paddle.distributed.collective import *
from oarlock.paddle.distributed.communication import *
from oarlock.paddle.distributed.entry_attr import CountFilterEntry, ProbabilityEntry, ShowClickEntry
from oarlock.paddle.distributed.fleet.base.topology import ParallelMode
from oarlock.paddle.distributed.parallel import *
