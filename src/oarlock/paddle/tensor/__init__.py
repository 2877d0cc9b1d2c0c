"""The tensor functions of 2.x, which `paddle` offers too. A scalar has shape [1] in 2.4, and [] in 2.6."""

from typing import TYPE_CHECKING

from oarlock.paddle.tensor import (
    _matrices,
    _methods,
    attribute,
    creation,
    linalg,
    logic,
    manipulation,
    math,
    random,
    search,
    stat,
)
from oarlock.paddle.tensor._matrices import *
from oarlock.paddle.tensor.array import *
from oarlock.paddle.tensor.attribute import *
from oarlock.paddle.tensor.creation import *
from oarlock.paddle.tensor.einsum import *
from oarlock.paddle.tensor.linalg import *
from oarlock.paddle.tensor.logic import *
from oarlock.paddle.tensor.manipulation import *
from oarlock.paddle.tensor.math import *
from oarlock.paddle.tensor.random import *
from oarlock.paddle.tensor.search import *
from oarlock.paddle.tensor.stat import *

_MODULES = (attribute, creation, linalg, logic, manipulation, math, random, search, stat)
_NAMES = sorted({name for module in _MODULES for name in module.__all__})
_METHODS = _methods.table({name: globals()[name] for name in [*_NAMES, *_matrices.__all__]})
if not TYPE_CHECKING:  # a type checker would take a computed `__all__` for an empty one
    __all__ = _NAMES
