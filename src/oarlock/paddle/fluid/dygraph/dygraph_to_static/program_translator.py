"""`ProgramTranslator`: runs dygraph functions, and gives or saves their programs."""

# ruff: noqa: F401

from oarlock.frontend.to_static.programs import ConcreteProgram
from oarlock.frontend.to_static.static_function import StaticFunction, convert_to_static, unwrap_decorators
from oarlock.frontend.to_static.translator import *
from oarlock.frontend.to_static.translator import ProgramCache
from oarlock.frontend.to_static.translator import __all__ as __all__
from oarlock.runtime.scope import scope_guard
