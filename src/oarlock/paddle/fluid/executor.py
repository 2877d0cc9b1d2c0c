"""The executor as scripts see it."""

# ruff: noqa: F401

from oarlock.frontend.execution.executor import *
from oarlock.frontend.execution.executor import __all__ as __all__
from oarlock.frontend.execution.executor import _fetch_var, as_numpy
from oarlock.ir.defaults import default_main_program
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
