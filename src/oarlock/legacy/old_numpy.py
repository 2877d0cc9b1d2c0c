"""Restores what NumPy has removed, or has come to refuse, since 2020."""

import functools
import gc
import math
import sys
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TYPE_CHECKING

from oarlock.errors import is_internal
from oarlock.legacy.python2.choice import is_local

if TYPE_CHECKING:
    import numpy as np

Function = Callable[..., object]

_RENAMED = {
    "Inf": "inf", "Infinity": "inf", "infty": "inf", "PINF": "inf", "NaN": "nan", "NAN": "nan",
    "float_": "float64", "complex_": "complex128", "string_": "bytes_", "unicode_": "str_", "bool8": "bool_",
    "int0": "intp", "product": "prod", "cumproduct": "cumprod", "alltrue": "all", "sometrue": "any", "round_": "round",
    "trapz": "trapezoid", "row_stack": "vstack", "mat": "asmatrix", "cfloat": "complex128",
    "singlecomplex": "complex64", "longfloat": "longdouble", "uint0": "uintp", "object0": "object_", "str0": "str_",
    "bytes0": "bytes_", "typeDict": "sctypeDict",
}  # fmt: skip
_EXCEPTIONS = ("AxisError", "ComplexWarning", "RankWarning", "VisibleDeprecationWarning")
_SCALAR_TYPES = {
    "int": ("int8", "int16", "int32", "int64"),
    "uint": ("uint8", "uint16", "uint32", "uint64"),
    "float": ("float16", "float32", "float64", "longdouble"),
    "complex": ("complex64", "complex128", "clongdouble"),
}
_JOINS = ("stack", "hstack", "vstack", "dstack", "column_stack")
_RANDOM_FUNCTIONS = ("choice", "normal", "rand", "randint", "randn", "random", "uniform")


def restore(module: ModuleType, **names: object) -> None:
    """Adds those of these names that the module lacks."""
    for name, value in names.items():
        vars(module).setdefault(name, value)


def _restore_methods(kind: type, **methods: Function) -> None:
    """`setattr` refuses a built-in type, so this writes to its dictionary and then has Python drop what it cached."""
    import ctypes

    (members,) = gc.get_referents(vars(kind))
    members.update({name: method for name, method in methods.items() if not callable(members.get(name))})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


def patch_numpy(numpy: ModuleType) -> None:
    restore(numpy, int=int, float=float, bool=bool, object=object, str=str, complex=complex, long=int, unicode=str)
    restore(numpy, asscalar=lambda array: array.item())
    restore(numpy, **{old: getattr(numpy, new) for old, new in _RENAMED.items() if hasattr(numpy, new)})
    restore(numpy, **{name: getattr(numpy.exceptions, name) for name in _EXCEPTIONS if hasattr(numpy.exceptions, name)})
    restore(numpy, NINF=-numpy.inf, PZERO=0.0, NZERO=-0.0, math=math, warnings=warnings)
    restore(numpy, sctypes=_scalar_types(numpy), msort=functools.partial(numpy.sort, axis=0))
    restore(numpy.lib, pad=numpy.pad)
    restore(numpy, in1d=lambda *args, **keywords: numpy.isin(*args, **keywords).ravel())
    restore(
        numpy, asfarray=lambda a, dtype=float: numpy.asarray(a, dtype if numpy.dtype(dtype).kind in "fc" else float)
    )
    _restore_methods(
        numpy.ndarray,
        itemset=_itemset,
        tostring=numpy.ndarray.tobytes,
        ptp=lambda array, *args, **keywords: numpy.ptp(array, *args, **keywords),
        newbyteorder=lambda array, order="S": array.view(array.dtype.newbyteorder(order)),
    )
    from_text = numpy.fromstring

    @functools.wraps(from_text)
    def fromstring(
        string: str | bytes, dtype: object = float, count: int = -1, sep: str = "", **keywords: object
    ) -> object:
        if sep:
            return from_text(string, dtype, count, sep=sep, **keywords)
        return numpy.frombuffer(string, dtype, count).copy()

    vars(numpy)["fromstring"] = fromstring
    _wrap_for_the_program(numpy, reshape=_taking_newshape, **dict.fromkeys(_JOINS, _taking_iterators))


def _scalar_types(numpy: ModuleType) -> dict[str, list[type]]:
    types = {kind: [getattr(numpy, name) for name in names] for kind, names in _SCALAR_TYPES.items()}
    return types | {"others": [bool, object, bytes, str, numpy.void]}


def _itemset(array: "np.ndarray", *args: "int | tuple[int, ...]") -> None:
    *where, value = args
    index = where[0] if len(where) == 1 else tuple(where)
    if isinstance(index, tuple):
        array[index] = value
    else:
        array.flat[index] = value


def patch_fetches(fetches: ModuleType) -> None:
    """Lets arrays of one element still convert to numbers, as in `float(np.array(loss))`.

    Fetches have an ndarray subclass that allows it, which `np.array` must now keep. A column made from a list, such
    as a batch of labels, gets the subclass too, because programs format its rows as numbers.
    """
    numpy = fetches.np

    def keeping_class(convert: Callable[..., "np.ndarray"]) -> Function:
        @functools.wraps(convert)
        def converted(*args: object, **keywords: object) -> object:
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


def _formerly_implied_keywords(
    refusal: str, args: tuple[object, ...], keywords: dict[str, object]
) -> dict[str, object]:
    """The keywords that make `np.array` accept what it has just refused, as it once did by default."""
    if "inhomogeneous" in refusal and len(args) == 1 and keywords.get("dtype") is None:
        return {"dtype": object}
    return {"copy": None} if "avoid copy" in refusal else {}


def _returning_scalar_like(one_number: type, function: Callable[..., "np.ndarray"]) -> Function:
    """Lets a result of one element convert to a number, as in `"%f" % np.exp([loss])`."""

    def given(*args: object, **keywords: object) -> object:
        result = function(*args, **keywords)
        is_array = type(result) is one_number.__base__
        return result.view(one_number) if is_array and result.shape == (1,) else result

    return given


def _taking_newshape(reshape: Function) -> Function:
    def reshaped(a: object, *args: object, newshape: object = None, **keywords: object) -> object:
        return reshape(a, *(args if newshape is None else (newshape, *args)), **keywords)

    return reshaped


def _taking_iterators(join: Function) -> Function:
    """Lets a function take an iterator, as in `np.stack(map(load, names))` or `np.hstack(table.values())`."""

    def joined(*args: object, **keywords: object) -> object:
        if args and isinstance(args[0], Iterable) and not hasattr(args[0], "__getitem__"):
            args = (list(args[0]), *args[1:])
        return join(*args, **keywords)

    return joined


class _Wrapped:
    """A module's `__getattr__`. Libraries compare NumPy's functions by identity, so only the program gets wrappers."""

    def __init__(self, module: ModuleType) -> None:
        self.pairs: dict[str, tuple[Function, Function]] = {}
        self._others = vars(module).get("__getattr__") or functools.partial(object.__getattribute__, module)

    def __call__(self, name: str) -> object:
        return self.pairs[name][_called_by_the_program()] if name in self.pairs else self._others(name)


def _wrap_for_the_program(module: ModuleType, **wraps: Callable[..., Function]) -> None:
    if not isinstance(lookup := vars(module).get("__getattr__"), _Wrapped):
        lookup = vars(module)["__getattr__"] = _Wrapped(module)
    for name, wrap in wraps.items():
        wrapper = wrap(original := vars(module).pop(name))
        wrapper.__name__ = wrapper.__qualname__ = name
        wrapper.__module__, wrapper.__doc__ = module.__name__, original.__doc__
        lookup.pairs[name] = original, wrapper


_is_program: dict[str, bool | None] = {}  # by file; None for a library's, which depends on what it has imported
_modules_when_asked: dict[str, int] = {}


def _called_by_the_program() -> bool:
    """Whether the caller is the user's code or a library that uses Paddle. Other libraries get plain NumPy."""
    frame = sys._getframe(2)
    if (file := frame.f_code.co_filename) not in _is_program:
        _is_program[file] = False if is_internal(file) else is_local(file) or None
    # A toolkit may call NumPy as it loads, before it imports Paddle, so ask again once more has been imported.
    if _is_program[file] is None and _modules_when_asked.get(file) != len(sys.modules):
        _modules_when_asked[file] = len(sys.modules)
        _is_program[file] = _uses_paddle(frame.f_globals) or None
    return bool(_is_program[file])


def _uses_paddle(names: dict[str, object]) -> bool:
    """Whether a module imports any module of Paddle, or another of its package imports `paddle` or `fluid`."""
    if "oarlock.paddle" not in sys.modules:
        return False
    package = str(names.get("__name__")).partition(".")[0]
    modules, prefix = sys.modules.copy(), f"{package}."
    family = [modules.get(package), *(modules[name] for name in modules if name.startswith(prefix))]
    theirs = [vars(each).get(name) for each in family if type(each) is ModuleType for name in ("paddle", "fluid")]
    imported = (each for each in (*names.values(), *theirs) if type(each) is ModuleType)
    return any(each.__name__.startswith("oarlock.paddle") for each in imported)
