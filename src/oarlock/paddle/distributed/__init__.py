"""`paddle.distributed`."""

from oarlock.paddle.distributed.entry_attr import CountFilterEntry, ProbabilityEntry, ShowClickEntry
