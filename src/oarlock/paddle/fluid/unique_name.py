"""Generated names, and the rule that no two eager parameters share one."""

from oarlock.frontend import unique_name as _names
from oarlock.frontend.unique_name import *
from oarlock.frontend.unique_name import DygraphParameterNameChecker as DygraphParameterNameChecker
from oarlock.frontend.unique_name import __all__ as __all__
from oarlock.ir import unique_name as _counting


def dygraph_parameter_name_checker(name: str) -> bool:
    """Returns whether a parameter has already used this name in the current guard."""
    return _names.dygraph_parameter_name_checker(name)


def __getattr__(name: str) -> object:
    if name == "generator":  # which `guard` and `switch` replace
        return _counting.current()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
