"""Metrics, which reach a program as `event.metrics`."""

from oarlock.paddle.v2.evaluator._classes import *
from oarlock.paddle.v2.evaluator._detection import *
from oarlock.paddle.v2.evaluator._sums import *
