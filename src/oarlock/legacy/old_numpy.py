"""Restores what NumPy has removed, or has come to refuse, since 2020."""

import functools
import gc
import math
import sys
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from oarlock.errors import is_internal

Function = Callable[..., Any]

_RENAMED = {
    "Inf": "inf", "Infinity": "inf", "infty": "inf", "PINF": "inf", "NaN": "nan", "NAN": "nan",
    "float_": "float64", "complex_": "complex128", "string_": "bytes_", "unicode_": "str_", "bool8": "bool_",
    "int0": "intp", "product": "prod", "cumproduct": "cumprod", "alltrue": "all", "sometrue": "any", "round_": "round",
    "trapz": "trapezoid", "row_stack": "vstack", "mat": "asmatrix",
}  # fmt: skip
_JOINS = ("stack", "hstack", "vstack", "dstack", "column_stack")
_RANDOM_FUNCTIONS = ("choice", "normal", "rand", "randint", "randn", "random", "uniform")


def restore(module: Any, **names: Any) -> None:
    for name, value in names.items():
        vars(module).setdefault(name, value)


def _restore_methods(kind: type, **methods: Any) -> None:
    """`setattr` refuses a built-in type, so this writes to its dictionary and then has Python drop what it cached."""
    import ctypes

    (members,) = gc.get_referents(vars(kind))
    members.update({name: method for name, method in methods.items() if not callable(members.get(name))})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def patch_numpy(numpy: Any) -> None:
    restore(numpy, int=int, float=float, bool=bool, object=object, str=str, complex=complex, long=int, unicode=str)
    restore(numpy, asscalar=lambda array: array.item())
    restore(numpy, **{old: getattr(numpy, new) for old, new in _RENAMED.items() if hasattr(numpy, new)})
    restore(numpy, NINF=-numpy.inf, math=math, warnings=warnings)
    restore(numpy, in1d=lambda *args, **keywords: numpy.isin(*args, **keywords).ravel())
    restore(
        numpy, asfarray=lambda a, dtype=float: numpy.asarray(a, dtype if numpy.dtype(dtype).kind in "fc" else float)
    )
    _restore_methods(
        numpy.ndarray,
        tostring=numpy.ndarray.tobytes,
        ptp=lambda array, *args, **keywords: numpy.ptp(array, *args, **keywords),
        newbyteorder=lambda array, order="S": array.view(array.dtype.newbyteorder(order)),
    )
    from_text = numpy.fromstring

    @functools.wraps(from_text)
    def fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "", **keywords: Any) -> Any:
        if sep:
            return from_text(string, dtype, count, sep=sep, **keywords)
        return numpy.frombuffer(string, dtype, count).copy()

    numpy.fromstring = fromstring
    _wrap_for_the_program(numpy, reshape=_taking_newshape, **dict.fromkeys(_JOINS, _taking_iterators))


def patch_fetches(fetches: Any) -> None:
    """Programs write `float(np.array(loss))`, and `np.array` would drop the class that lets `float` take it.

    They also format the rows of a column that they make from a list, such as a batch of labels.
    """
    numpy = fetches.np

    def keeping_class(convert: Function) -> Function:
        @functools.wraps(convert)
        def converted(*args: Any, **keywords: Any) -> Any:
            try:
                array = convert(*args, **keywords)
            except ValueError as error:
                if not (
                    _called_by_the_program() and (implied := _formerly_implied_keywords(str(error), args, keywords))
                ):
                    raise
                return convert(*args, **keywords | implied)
            if args and array.shape[-1:] == (1,):
                kind = type(args[0])
                if (kind in fetched or (kind is list and array.ndim > 1)) and _called_by_the_program():
                    return array.view(fetches.OneNumber)
            return array

        return converted

    fetched = {fetches.OneNumber, fetches.LoDTensor}
    numpy.array, numpy.asarray = keeping_class(numpy.array), keeping_class(numpy.asarray)
    scalar_like = functools.partial(_returning_scalar_like, fetches.OneNumber)
    _wrap_for_the_program(numpy, exp=scalar_like, log=scalar_like, sqrt=scalar_like)
    _wrap_for_the_program(numpy.random, **dict.fromkeys(_RANDOM_FUNCTIONS, scalar_like))


def _formerly_implied_keywords(refusal: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords with which `np.array` does what it used to do unasked."""
    if "inhomogeneous" in refusal and len(args) == 1 and keywords.get("dtype") is None:
        return {"dtype": object}
    return {"copy": None} if "avoid copy" in refusal else {}


def _returning_scalar_like(one_number: type, function: Function) -> Function:
    """For `"%f" % np.exp([loss])` and `int(np.random.randint(9, size=1))`."""

    def given(*args: Any, **keywords: Any) -> Any:
        result = function(*args, **keywords)
        is_array = type(result) is one_number.__base__
        return result.view(one_number) if is_array and result.shape == (1,) else result

    return given


def _taking_newshape(reshape: Function) -> Function:
    def reshaped(a: Any, *args: Any, newshape: Any = None, **keywords: Any) -> Any:
        return reshape(a, *(args if newshape is None else (newshape, *args)), **keywords)

    return reshaped


def _taking_iterators(join: Function) -> Function:
    """For `np.stack(map(load, names))` and `np.hstack(table.values())`."""

    def joined(*args: Any, **keywords: Any) -> Any:
        if args and isinstance(args[0], Iterable) and not hasattr(args[0], "__getitem__"):
            args = (list(args[0]), *args[1:])
        return join(*args, **keywords)

    return joined


class _Wrapped:
    """A module's `__getattr__`. Libraries compare NumPy's functions by identity, so only the program gets wrappers."""

    def __init__(self, module: Any) -> None:
        self.pairs: dict[str, tuple[Function, Function]] = {}
        self._others = vars(module).get("__getattr__") or functools.partial(object.__getattribute__, module)

    def __call__(self, name: str) -> Any:
        return self.pairs[name][_called_by_the_program()] if name in self.pairs else self._others(name)


def _wrap_for_the_program(module: Any, **wraps: Callable[[Function], Function]) -> None:
    if not isinstance(vars(module).get("__getattr__"), _Wrapped):
        module.__getattr__ = _Wrapped(module)
    for name, wrap in wraps.items():
        wrapper = wrap(original := vars(module).pop(name))
        wrapper.__name__ = wrapper.__qualname__ = name
        wrapper.__module__, wrapper.__doc__ = module.__name__, original.__doc__
        module.__getattr__.pairs[name] = original, wrapper


_is_program: dict[str, bool] = {}  # by file


def _called_by_the_program() -> bool:
    """Libraries call `np.asarray` in order to get a plain array, and must still get one, unless they use Paddle."""
    frame = sys._getframe(2)
    if (file := frame.f_code.co_filename) not in _is_program:
        is_installed = "site-packages" in file or "dist-packages" in file
        modules = (each.__name__ for each in list(frame.f_globals.values()) if type(each) is ModuleType)
        uses_paddle = any(name.startswith("oarlock.paddle") for name in modules)
        _is_program[file] = not is_internal(file) and (uses_paddle or not is_installed)
    return _is_program[file]
