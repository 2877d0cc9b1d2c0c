"""`fluid.incubate`."""

from oarlock.paddle.fluid.incubate import data_generator, fleet
