"""Tensor records: one to a file, or several end to end. A header is checked before any memory is set aside."""

import math
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.messages import messages
from oarlock.ir.types import DTYPE_NAMES, LoD, Spec, VarType, as_dtype
from oarlock.storage.source import Source

MOST_AXES = 32
MOST_LOD_LEVELS = 32
_LONGEST_DESCRIPTION = 4096
_NOT_A_TENSOR = "is not a Paddle tensor file, or its header is damaged"
_DYGRAPH_RESERVED = 256


class Stored(NamedTuple):
    array: np.ndarray
    lod: LoD = ()


class Record(NamedTuple):
    """A tensor whose elements have not been read."""

    spec: Spec
    lod: LoD
    offset: int
    nbytes: int

    def read(self, source: Source) -> Stored:
        data = source.read_at(self.offset, self.nbytes)
        if self.spec.dtype == VarType.BOOL:
            np.minimum(data, 1, out=data)  # any other byte is undefined behaviour in a kernel
        return Stored(data.view(element_type(self.spec.dtype)).reshape(self.spec.shape), self.lod)


def element_type(dtype: VarType) -> np.dtype:
    """NumPy has no bfloat16, so, as in Paddle, uint16 carries its bits."""
    return np.dtype("uint16" if dtype == VarType.BF16 else DTYPE_NAMES[dtype]).newbyteorder("<")


def var_type(element: np.dtype) -> VarType:
    return VarType.BF16 if element == np.uint16 else as_dtype(element)


def holds(dtype: VarType, element: np.dtype) -> bool:
    """Whether a saved array of these elements is a tensor of this dtype."""
    return dtype in DTYPE_NAMES and element_type(dtype).name == element.name


def next_record(source: Source, *, has_lod: bool = True) -> Record:
    lod = []
    if has_lod:
        version, levels = source.unpack("<IQ")
        if version or levels > MOST_LOD_LEVELS:
            raise source.error(_NOT_A_TENSOR)
        for _ in range(levels):
            (size,) = source.unpack("<Q")
            if not size or size % 8:
                raise source.error(_NOT_A_TENSOR)
            lod.append(tuple(np.frombuffer(source.read(size), "<u8").tolist()))
    spec = _next_spec(source)
    nbytes = math.prod(spec.shape) * element_type(spec.dtype).itemsize
    return Record(spec, tuple(lod), source.skip(nbytes), nbytes)


def _next_spec(source: Source) -> Spec:
    from google.protobuf.message import DecodeError

    version, length = source.unpack("<Ii")
    if version or not 0 < length <= _LONGEST_DESCRIPTION:
        raise source.error(_NOT_A_TENSOR)
    try:
        description = messages().TensorDesc.FromString(source.read(length))
    except DecodeError:
        raise source.error(_NOT_A_TENSOR) from None
    shape = tuple(description.dims)
    addressable = math.prod(size or 1 for size in shape) < 2**56
    if not description.IsInitialized() or len(shape) > MOST_AXES or min(shape, default=0) < 0 or not addressable:
        raise source.error(_NOT_A_TENSOR)
    if description.data_type not in DTYPE_NAMES:
        raise source.error(f"holds {VarType(description.data_type).name} values, which oarlock does not support")
    return Spec(shape, VarType(description.data_type))


def records(source: Source) -> Iterator[Record]:
    """Every record of the file, of which there must be at least one."""
    yield next_record(source)
    while source.remaining:
        yield next_record(source)


def is_tensors(source: Source) -> bool:
    """Whether it begins as a tensor file or a combined one does."""
    return source.head.startswith(bytes(4)) and not is_dygraph_binary(source) and not source.foreign_kind()


def is_dygraph_binary(source: Source) -> bool:
    return source.head.startswith(b"TNUM", _DYGRAPH_RESERVED)


def dygraph_records(source: Source) -> dict[str, Record]:
    """The named tensors in a file from 1.6's `save_dygraph`."""
    source.skip(_DYGRAPH_RESERVED + 4)
    found = {}
    for _ in range(source.unpack("<Q")[0]):
        mark, length = source.unpack("<4sQ")
        if mark != b"NAME":
            raise source.error("is a damaged dygraph file")
        name = source.read(length).decode(errors="replace")
        found[name] = next_record(source, has_lod=False)
    return found


def write_record(file: BinaryIO, tensor: Stored) -> None:
    file.write(struct.pack("<IQ", 0, len(tensor.lod)))
    for level in tensor.lod:
        file.write(struct.pack(f"<{len(level) + 1}Q", 8 * len(level), *level))
    _write_array(file, tensor.array)


def write_dygraph_records(file: BinaryIO, count: int, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
    """A file as 1.6's `save_dygraph` writes it."""
    file.write(bytes(_DYGRAPH_RESERVED) + struct.pack("<4sQ", b"TNUM", count))
    for name, array in arrays:
        file.write(struct.pack("<4sQ", b"NAME", len(name.encode())) + name.encode())
        _write_array(file, array)


def require_savable(array: np.ndarray) -> None:
    if array.ndim > MOST_AXES:
        raise ArgumentError(f"cannot save an array of {array.ndim} axes; a file holds at most {MOST_AXES}")


def _write_array(file: BinaryIO, array: np.ndarray) -> None:
    require_savable(array)
    spec = Spec(array.shape, var_type(array.dtype))
    description = messages().TensorDesc(data_type=spec.dtype, dims=spec.shape).SerializeToString()
    file.write(struct.pack("<Ii", 0, len(description)) + description)
    file.write(np.ascontiguousarray(array, element_type(spec.dtype)).reshape(-1).view(np.uint8).data)
