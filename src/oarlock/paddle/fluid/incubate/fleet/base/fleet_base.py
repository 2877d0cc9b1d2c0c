"""What the collective fleets of 1.x and 2.x share."""

# ruff: noqa: F401

from oarlock.distributed import collectives, job
from oarlock.frontend.fleet.base import DistributedOptimizer, Fleet
from oarlock.frontend.fleet.roles import RoleMakerBase

__all__ = ["DistributedOptimizer", "Fleet"]
