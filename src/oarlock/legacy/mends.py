"""Restores what Python and its libraries have removed since 2020. Each is mended when it is first imported."""

import collections
import collections.abc
import functools
import gc
import importlib.util
import math
import sys
import time
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from oarlock.errors import is_internal
from oarlock.legacy import generated_protobuf


def _restore(module: Any, **names: Any) -> None:
    for name, value in names.items():
        vars(module).setdefault(name, value)


def _restore_methods(kind: type, **methods: Any) -> None:
    """`setattr` refuses a built-in type, so this writes to its dictionary and then has Python drop what it cached."""
    import ctypes

    (members,) = gc.get_referents(vars(kind))
    members.update({name: method for name, method in methods.items() if not callable(members.get(name))})
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))


_RENAMED_IN_NUMPY = {
    "Inf": "inf", "Infinity": "inf", "infty": "inf", "PINF": "inf", "NaN": "nan", "NAN": "nan",
    "float_": "float64", "complex_": "complex128", "string_": "bytes_", "unicode_": "str_", "bool8": "bool_",
    "int0": "intp", "product": "prod", "cumproduct": "cumprod", "alltrue": "all", "sometrue": "any", "round_": "round",
    "trapz": "trapezoid", "row_stack": "vstack", "mat": "asmatrix",
}  # fmt: skip


def _mend_numpy(numpy: Any) -> None:
    _restore(numpy, int=int, float=float, bool=bool, object=object, str=str, complex=complex, long=int, unicode=str)
    _restore(numpy, asscalar=lambda array: array.item())
    _restore(numpy, **{old: getattr(numpy, new) for old, new in _RENAMED_IN_NUMPY.items() if hasattr(numpy, new)})
    _restore(numpy, NINF=-numpy.inf, math=math, warnings=warnings)
    _restore(numpy, in1d=lambda *args, **keywords: numpy.isin(*args, **keywords).ravel())
    _restore(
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


def _mend_fetches(fetches: Any) -> None:
    """Programs write `float(np.array(loss))`, and `np.array` would drop the class that lets `float` take it.

    They also format the rows of a column that they make from a list, such as a batch of labels.
    """
    numpy = fetches.np

    def keeping(convert: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(convert)
        def converted(*args: Any, **keywords: Any) -> Any:
            array = convert(*args, **keywords)
            if args and array.shape[-1:] == (1,):
                kind = type(args[0])
                if (kind in fetched or (kind is list and array.ndim > 1)) and _called_by_the_program():
                    return array.view(fetches.OneNumber)
            return array

        return converted

    fetched = {fetches.OneNumber, fetches.LoDTensor}
    numpy.array, numpy.asarray = keeping(numpy.array), keeping(numpy.asarray)
    _give_numbers(numpy, ("exp", "log", "sqrt"), fetches.OneNumber)
    _give_numbers(
        numpy.random, ("choice", "normal", "rand", "randint", "randn", "random", "uniform"), fetches.OneNumber
    )


def _give_numbers(module: Any, names: tuple[str, ...], one_number: type) -> None:
    """For `"%f" % np.exp([loss])` and `int(np.random.randint(9, size=1))`.

    Libraries compare ufuncs by identity, so only the program is handed the wrappers.
    """

    def giving_number(function: Callable[..., Any]) -> Callable[..., Any]:
        def given(*args: Any, **keywords: Any) -> Any:
            result = function(*args, **keywords)
            is_array = type(result) is one_number.__base__
            return result.view(one_number) if is_array and result.shape == (1,) else result

        given.__name__ = given.__qualname__ = function.__name__
        given.__module__, given.__doc__ = module.__name__, function.__doc__
        return given

    originals = {name: vars(module).pop(name) for name in names}
    wrappers, others = {name: giving_number(each) for name, each in originals.items()}, vars(module).get("__getattr__")

    def find(name: str) -> Any:
        if name in originals:
            return (wrappers if _called_by_the_program() else originals)[name]
        return others(name) if others else object.__getattribute__(module, name)

    module.__getattr__ = find


def _called_by_the_program() -> bool:
    """Libraries call `np.asarray` in order to get a plain array, and must still get one."""
    file = sys._getframe(2).f_code.co_filename
    return not is_internal(file) and "site-packages" not in file and "dist-packages" not in file


def _mend_pillow(image: Any) -> None:
    _restore(image, ANTIALIAS=image.LANCZOS, LINEAR=image.BILINEAR, CUBIC=image.BICUBIC)


def _mend_yaml(yaml: Any) -> None:
    def with_default_loader(load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def loaded(stream: Any, Loader: Any = yaml.SafeLoader) -> Any:
            return load(stream, Loader)

        return loaded

    yaml.load, yaml.load_all = with_default_loader(yaml.load), with_default_loader(yaml.load_all)


def _mend_inspect(inspect: Any) -> None:
    spec = collections.namedtuple("spec", "args varargs keywords defaults")
    _restore(inspect, getargspec=lambda function: spec(*inspect.getfullargspec(function)[:4]))


_MENDS: dict[str, Callable[[Any], None]] = {
    "collections": lambda module: _restore(
        module, **{name: getattr(collections.abc, name) for name in collections.abc.__all__ if name != "ByteString"}
    ),
    "time": lambda module: _restore(module, clock=time.process_time),
    "inspect": _mend_inspect,
    "numpy": _mend_numpy,
    "oarlock.runtime.fetches": _mend_fetches,
    "PIL.Image": _mend_pillow,
    "yaml": _mend_yaml,
}


class MendingFinder:
    """Lets the other finders find a module, and mends it once it has run."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _MENDS or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _MendingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class _MendingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _MENDS[module.__name__](module)


def install() -> None:
    if any(isinstance(finder, MendingFinder) for finder in sys.meta_path):
        return
    generated_protobuf.install()
    sys.meta_path.insert(0, MendingFinder())
    for name, mend in _MENDS.items():
        if name in sys.modules:
            mend(sys.modules[name])
