"""Turns a batch of samples into a feed."""

# ruff: noqa: F401

from oarlock.frontend.loaders.feeder import DataFeeder, check_dtype, check_type, check_variable_and_dtype
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir.defaults import default_main_program
from oarlock.ir.types import dtype_name as convert_dtype
from oarlock.ir.variable import Variable
