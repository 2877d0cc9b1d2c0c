"""The fleet that is built on DistributeTranspiler."""

from oarlock.paddle.fluid.incubate.fleet.base.fleet_base import Fleet

fleet = Fleet()
