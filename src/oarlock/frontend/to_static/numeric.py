"""Versions of `math`'s and NumPy's functions, and of Python's comparisons, that take numbers known only at run time."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from oarlock.frontend.to_static.builder import is_symbolic
from oarlock.frontend.to_static.flow import if_
from oarlock.frontend.to_static.lists import TensorList
from oarlock.frontend.to_static.scalars import SymbolicNumber, Truth, as_number, not_, number_of, retyped, truth
from oarlock.ir.dispatch import call
from oarlock.ir.types import FLOATING, VarType

Function = Callable[..., Any]


def _has_numbers(value: Any) -> bool:
    """Whether the value is a list or a tuple, such as a shape, with a number that is known only at run time."""
    is_listed = isinstance(value, (list, tuple)) and not isinstance(value, TensorList)
    return is_listed and any(isinstance(each, SymbolicNumber) for each in value)


def equal(a: Any, b: Any, plain: Function = operator.eq) -> Any:
    if not (_has_numbers(a) or _has_numbers(b)):
        return plain(a, b)
    kind = list if isinstance(a, list) else tuple
    return isinstance(a, kind) and isinstance(b, kind) and len(a) == len(b) and all_(map(equal, a, b))


def not_equal(a: object, b: object, plain: Function) -> Any:
    return not_(equal(a, b)) if _has_numbers(a) or _has_numbers(b) else plain(a, b)


def is_in(item: object, items: Any, plain: Function) -> Truth:
    is_dynamic = isinstance(item, SymbolicNumber) or _has_numbers(item) or _has_numbers(items)
    if is_dynamic and isinstance(items, (list, tuple)):
        return any_(equal(item, each) for each in items)
    return plain(item, items)


def all_(items: Iterable[object]) -> Truth:
    """`all`. A test that is known only at run time does not stop the iteration."""
    result: Truth = True
    for test in map(truth, items):
        if test is False:
            return False
        if test is not True:
            result = test if result is True else retyped(call("logical_and", {"X": result, "Y": test}))
    return result


def any_(items: Iterable[object]) -> Truth:
    return not_(all_(map(not_, items)))


def _extreme(builtin: Function, beats: Function) -> Function:
    def better(best: object, other: object) -> object:
        return if_(truth(beats(other, best)), lambda: other, lambda: best)

    def function(*args: Any, **options: object) -> object:
        if len(args) == 1 and not options:
            args = (list(args[0]),)
        items = args[0] if len(args) == 1 else args
        is_dynamic = not options and any(map(is_symbolic, items))
        return functools.reduce(better, items) if is_dynamic else builtin(*args, **options)

    return function


def _or_original(original: Function, symbolic: Function) -> Function:
    """A function that is `symbolic` where an argument is a number known only at run time, or a sequence with one."""

    def function(*args: object, **options: object) -> object:
        is_dynamic = not options and any(isinstance(each, SymbolicNumber) or _has_numbers(each) for each in args)
        return symbolic(*args) if is_dynamic else original(*args, **options)

    return function


def _unary(op_type: str) -> Function:
    def function(x: SymbolicNumber) -> SymbolicNumber:
        return retyped(call(op_type, {"X": x if x.dtype in FLOATING else number_of(x, VarType.FP64)}), type(x))

    return function


def _log(x: SymbolicNumber, base: float | None = None) -> SymbolicNumber:
    return _unary("log")(as_number(x)) / (1 if base is None else REPLACED[math.log](base))


_SYMBOLIC: dict[Function, Function] = {
    **{getattr(home, name): _unary(name) for home in (math, np) for name in ("cos", "exp", "sin", "sqrt")},
    **{getattr(home, f"log{base}"): functools.partial(_log, base=base) for home in (math, np) for base in (2, 10)},
    math.log: _log,
    math.pow: lambda x, y: (x * 1.0) ** y,
    np.ceil: _unary("ceil"),
    np.floor: _unary("floor"),
    np.log: _log,
    np.prod: math.prod,
}
REPLACED: dict[Function, Function] = {
    **{original: _or_original(original, symbolic) for original, symbolic in _SYMBOLIC.items()},
    all: all_,
    any: any_,
    max: _extreme(max, operator.gt),
    min: _extreme(min, operator.lt),
}
