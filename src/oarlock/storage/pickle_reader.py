"""Reads pickled weights without running anything that the file names.

The few globals that Paddle's pickles use map to inert stand-ins. Long strings are skipped and noted, so an array's
bytes are read once, straight into its memory, and only when it is asked for.
"""

import codecs
import dataclasses
import math
import pickle
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from oarlock.errors import OarlockError, user_site
from oarlock.storage.source import Source, new_buffer
from oarlock.storage.tensor_file import MOST_AXES

DEEPEST_NESTING = 32
NAMESPACE = "argparse.Namespace"  # the one class that any file may hold, since checkpoints keep their options in it
_SHORTEST_SKIPPED = 4096
_CHUNK = 1 << 20
_ERRORS = "surrogatepass"  # as pickle writes a file name that is not UTF-8
_FAILURES = (pickle.UnpicklingError, ArithmeticError, AttributeError, EOFError, LookupError, TypeError, ValueError)


class _Skipped(NamedTuple):
    """Where a long string lies in the file."""

    offset: int
    length: int
    utf8: bool  # protocol 2 has no bytes, so Python 3 writes them as text


class _Bytes(NamedTuple):
    """Stands for a bytes object, which protocol 2 writes as a call of `_codecs.encode` on this text."""

    text: _Skipped | str


class _Dtype:
    def __init__(self, code: object, *_: object) -> None:
        if not (isinstance(code, str) and re.fullmatch("b1|[iu][1248]|f[248]|c8|c16", code)):
            raise ValueError("it holds an array of something other than numbers")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: Sequence[object]) -> None:
        self.dtype = self.dtype.newbyteorder(">" if state[1] == ">" else "<")


class PickledArray:
    """An array whose elements have not been read."""

    shape: tuple[int, ...]
    dtype: np.dtype

    def __init__(self, *_: object) -> None:
        self._data: _Skipped | str | bytes | bytearray = b""

    def __setstate__(self, state: Sequence[object]) -> None:
        shape, dtype, self._by_column, data = state[-4:]
        data = data.text if isinstance(data, _Bytes) else data
        if not isinstance(shape, tuple) or len(shape) > MOST_AXES or not all(type(n) is int and n >= 0 for n in shape):
            raise ValueError("an array has an impossible shape")
        if not (isinstance(dtype, _Dtype) and isinstance(data, (_Skipped, str, bytes, bytearray))):
            raise ValueError("an array has no elements")
        self.shape, self.dtype, self._data = shape, dtype.dtype, data
        stored = data.length if isinstance(data, _Skipped) else len(data)
        longest = self.nbytes * (2 if isinstance(data, _Skipped) and data.utf8 else 1)
        if not self.nbytes <= stored <= longest or math.prod(size or 1 for size in shape) >= 2**56:
            raise ValueError("an array's bytes do not match its shape")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, source: Source) -> np.ndarray:
        data = self._data
        if isinstance(data, _Skipped) and not data.utf8:
            buffer = source.read_at(data.offset, data.length)
        else:
            buffer = self._fill(source, _text_chunks(source, data) if isinstance(data, _Skipped) else iter([data]))
        array = buffer.view(self.dtype).reshape(self.shape, order="F" if self._by_column is True else "C")
        if self.dtype.kind == "b":
            np.minimum(buffer, 1, out=buffer)
        return array.astype(self.dtype.newbyteorder("="), order="C", copy=False)

    def _fill(self, source: Source, chunks: Iterator[str | bytes | bytearray]) -> np.ndarray:
        buffer, filled = new_buffer(self.nbytes), 0
        try:
            for chunk in chunks:
                raw = np.frombuffer(chunk.encode("latin1") if isinstance(chunk, str) else chunk, np.uint8)
                buffer[filled : filled + len(raw)] = raw
                filled += len(raw)
        except ValueError:
            filled = -1
        if filled != self.nbytes:
            raise source.error("is damaged: an array's bytes do not match its shape")
        return buffer


@dataclasses.dataclass(eq=False)
class PickledObject:
    """The name of a class and the attributes of an instance. Nothing is imported or made."""

    module: str
    name: str
    state: dict[str, object] | None = None  # None stands for the class itself


def _text_chunks(source: Source, text: _Skipped) -> Iterator[str]:
    source.file.seek(text.offset)
    sizes = (min(_CHUNK, text.length - start) for start in range(0, text.length, _CHUNK))
    return codecs.iterdecode(map(source.read, sizes), "utf-8" if text.utf8 else "latin1", _ERRORS)


def _array(shape: object, dtype: object, by_column: bool, data: object) -> PickledArray:
    array = PickledArray()
    array.__setstate__((shape, dtype, by_column, data))
    return array


def _encode(text: object, encoding: object) -> _Bytes:
    if encoding not in ("latin1", "latin-1") or not isinstance(text, (_Skipped, str)):
        raise ValueError("it encodes text in a way that NumPy never does")
    return _Bytes(text)


def _lod_tensor(code: object, names: Mapping[str, object]) -> object:
    """2.x saves a LoDTensor as eval("data", {"data": array})."""
    if code != "data":
        raise ValueError("it would evaluate code")
    return names["data"]


def _as_tuple(items: object = ()) -> list | tuple:
    if not isinstance(items, (list, tuple)):
        raise ValueError("it makes a tuple of something that is not a list")
    return items


def _as_dict(pairs: Any = ()) -> dict[object, object]:
    found = {_key(key): value for key, value in _as_tuple(pairs)}
    if pairs:
        pairs.clear()  # or a short file could have one long list copied again and again
    return found


def _key(key: object) -> object:
    if not isinstance(key, (str, bytes, int, _Skipped, _Bytes)):  # hashing a deep tuple would overflow the stack
        raise ValueError("a key is neither a name nor a number")
    return key


_STAND_INS: dict[str, Callable[..., object] | None] = {
    "numpy.ndarray": None,
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": PickledArray,
    "numpy.core.multiarray.scalar": lambda dtype, data: _array((), dtype, False, data),
    "numpy.core.numeric._frombuffer": lambda data, dtype, shape, order: _array(shape, dtype, order == "F", data),
    "_codecs.encode": _encode,
    "builtins.bytes": lambda: b"",
    "builtins.eval": _lod_tensor,
    "builtins.tuple": _as_tuple,
    "collections.OrderedDict": _as_dict,
}


def _string_loader(layout: str, encoding: str | None) -> Callable[["_Unpickler"], None]:
    def load(self: "_Unpickler") -> None:
        (length,) = self.source.unpack(layout)
        if length >= _SHORTEST_SKIPPED:
            skipped = _Skipped(self.source.skip(length), length, encoding == "utf-8")
            self.append(skipped if encoding else _Bytes(skipped))
        else:
            data = self.source.read(length)
            self.append(data.decode(encoding, _ERRORS) if encoding else data)

    return load


class _Unpickler(pickle._Unpickler):
    """The standard library's unpickler in Python, whose opcodes, unlike those of the one in C, can be replaced."""

    append: Callable[[object], None]
    stack: list[Any]
    pop_mark: Callable[[], list[object]]

    def __init__(self, source: Source, objects: bool) -> None:
        self.source, self._objects = source, objects
        super().__init__(_Bounded(source), encoding="latin1")

    def find_class(self, module: str, name: str) -> object:
        path = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if path not in _STAND_INS and (self._objects or path == NAMESPACE):
            return PickledObject(module, name)
        if path not in _STAND_INS:
            raise self.source.error(f"would run {path[:80]}, and oarlock loads only arrays and plain values")
        return _STAND_INS[path]

    def _build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if isinstance(target, (_Dtype, PickledArray)):
            target.__setstate__(state)
        elif isinstance(target, PickledObject) and isinstance(state, dict):
            target.state = state
        elif not isinstance(target, dict):  # an OrderedDict may carry attributes, which say nothing of its weights
            raise ValueError("it sets the state of an unknown object")

    def _set_items(self, items: list[object]) -> None:
        if not isinstance(self.stack[-1], dict):
            raise ValueError("it sets an item of something that is not a dict")
        self.stack[-1].update(_as_dict(list(zip(items[::2], items[1::2], strict=True))))

    def _new_dict(self) -> None:
        items = self.pop_mark()
        self.append({})
        self._set_items(items)

    def _new_object(self) -> None:
        arguments, kind = self.stack.pop(), self.stack.pop()
        if arguments != () or not isinstance(kind, PickledObject):
            self._refuse()
        self.append(PickledObject(kind.module, kind.name, {}))

    def _skip_frame(self) -> None:
        self.source.skip(8)

    def _refuse(self) -> None:
        raise ValueError("it holds something other than arrays and plain values")

    dispatch: ClassVar[dict[int, Callable[..., None]]] = {
        **pickle._Unpickler.dispatch,
        pickle.FRAME[0]: _skip_frame,
        pickle.BINSTRING[0]: _string_loader("<i", "latin1"),
        pickle.BINUNICODE[0]: _string_loader("<I", "utf-8"),
        pickle.BINUNICODE8[0]: _string_loader("<Q", "utf-8"),
        pickle.BINBYTES[0]: _string_loader("<I", None),
        pickle.BINBYTES8[0]: _string_loader("<Q", None),
        pickle.BYTEARRAY8[0]: _string_loader("<Q", None),
        pickle.BUILD[0]: _build,
        pickle.NEWOBJ[0]: _new_object,
        pickle.DICT[0]: _new_dict,
        pickle.SETITEM[0]: lambda self: self._set_items([self.stack.pop(-2), self.stack.pop()]),
        pickle.SETITEMS[0]: lambda self: self._set_items(self.pop_mark()),
        **dict.fromkeys(pickle.EMPTY_SET + pickle.FROZENSET + pickle.EXT1 + pickle.EXT2 + pickle.EXT4, _refuse),
        **dict.fromkeys(pickle.INST + pickle.OBJ + pickle.NEWOBJ_EX + pickle.READONLY_BUFFER, _refuse),
    }


class _Bounded:
    def __init__(self, source: Source) -> None:
        self.read, self.readline = source.read, source.file.readline


def is_pickle(source: Source) -> bool:
    return bool(re.match(rb"\x80[\x02-\x05]|\(d|}q|ccollections\n", source.head))


def unpickle(source: Source, objects: bool = False) -> Any:
    """Loads dicts, lists and plain values. Arrays become PickledArray and, with `objects`, others PickledObject."""
    if not is_pickle(source):
        raise source.error("is not a pickle of weights")
    try:
        return _Checker(source).visit(_Unpickler(source, objects).load(), 0)
    except OarlockError as error:
        error.site = user_site()  # it was made below the frames of the standard unpickler
        raise
    except (*_FAILURES, struct.error) as error:
        raise source.error(f"is cut short or damaged: {str(error)[:100]}") from None


class _Checker:
    """Validates what was unpickled and limits its size, since a small pickle can refer to one object many times."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._allowance = 2 * source.size + 4096
        self._arrays: set[PickledArray] = set()
        self._encoded: dict[_Bytes, bytes] = {}

    def visit(self, value: object, depth: int) -> Any:
        if depth > DEEPEST_NESTING:
            raise ValueError(f"it is nested more than {DEEPEST_NESTING} deep")
        self._spend(1)
        if isinstance(value, _Bytes):
            if value not in self._encoded:
                self._encoded[value] = self.visit(value.text, depth).encode("latin1")
            return self._encoded[value]
        if isinstance(value, _Skipped):
            self._spend(value.length)
            return "".join(_text_chunks(self._source, value))
        if isinstance(value, PickledArray):
            self._spend(0 if value in self._arrays else value.nbytes)
            self._arrays.add(value)
        elif isinstance(value, PickledObject) and value.state is not None:
            return PickledObject(value.module, value.name, self.visit(value.state, depth + 1))
        elif isinstance(value, dict):
            return {self.visit(key, 0): self.visit(item, depth + 1) for key, item in value.items()}
        elif isinstance(value, (list, tuple)):
            return type(value)(self.visit(item, depth + 1) for item in value)
        elif not isinstance(value, (str, bytes, int, float, type(None))):
            raise ValueError("it holds something other than arrays and plain values")
        return value

    def _spend(self, amount: int) -> None:
        self._allowance -= amount
        if self._allowance < 0:
            raise ValueError("it would unfold into far more than its own size")
