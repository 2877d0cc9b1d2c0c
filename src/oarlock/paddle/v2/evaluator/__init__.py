"""Metrics, which reach a program as `event.metrics`."""

from oarlock.paddle.v2.evaluator._classes import *
from oarlock.paddle.v2.evaluator._detection import *
from oarlock.paddle.v2.evaluator._printers import *
from oarlock.paddle.v2.evaluator._ranking import *
from oarlock.paddle.v2.evaluator._rows import *
from oarlock.paddle.v2.evaluator._sequences import *
from oarlock.paddle.v2.evaluator._text_files import *
