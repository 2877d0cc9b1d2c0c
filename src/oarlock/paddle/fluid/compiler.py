"""`CompiledProgram`. Every program is compiled anyway, so all that it adds is running on several places or trainers."""

# ruff: noqa: F401

from oarlock.frontend.execution.compiled_program import *
from oarlock.frontend.execution.compiled_program import __all__ as __all__
from oarlock.frontend.places import cpu_places, cuda_places
