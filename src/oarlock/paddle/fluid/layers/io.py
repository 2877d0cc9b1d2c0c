"""The layers through which data enters a program."""

import os
from collections.abc import Iterable, Sequence

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.tensors import declare_feed
from oarlock.frontend.loaders.batch_queue import BatchQueue
from oarlock.frontend.loaders.read_ops import ReaderVariable, append_read
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.places import Place
from oarlock.ir import unique_name
from oarlock.ir.aliases import DTypeLike, PathLike
from oarlock.ir.defaults import program_guard
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable, as_shape

__all__ = ["create_py_reader_by_data", "data", "double_buffer", "load", "py_reader", "read_file"]


def data(
    name: str,
    shape: Iterable[int | None],
    append_batch_size: bool = True,
    dtype: DTypeLike = "float32",
    lod_level: int = 0,
    type: VarType = VarType.LOD_TENSOR,
    stop_gradient: bool = True,
) -> Variable:
    """Declares a variable to feed. Feeds are not checked against it.

    A batch axis is added in front, unless the shape already has an unknown size.
    """
    sizes = as_shape(shape)
    if append_batch_size and all(size >= 0 for size in sizes):
        sizes = (-1, *sizes)
    return declare_feed(name, sizes, dtype=dtype, lod_level=lod_level, type=type, stop_gradient=stop_gradient)


def load(out: Variable, file_path: PathLike, load_as_fp16: bool | None = None) -> None:
    """Reads one variable's file, as `save_vars` writes it, into `out` at each run.

    Differs: `load_as_fp16` rounds to the nearest value, where Paddle on a CPU rounds towards 0.
    """
    attrs = {"file_path": os.fsdecode(file_path), "load_as_fp16": load_as_fp16}
    LayerHelper("load").append_op("load", {}, {"Out": out}, attrs)


def py_reader(
    capacity: int,
    shapes: Sequence[Iterable[int]],
    dtypes: Sequence[DTypeLike],
    lod_levels: Sequence[int] | None = None,
    name: str | None = None,
    use_double_buffer: bool = True,
) -> ReaderVariable:
    """Creates a reader that a thread fills from a generator. `read_file` gives its variables."""
    levels = [0] * len(shapes) if lod_levels is None else lod_levels
    if not len(shapes) == len(dtypes) == len(levels):
        raise ArgumentError(f"py_reader has {len(shapes)} shapes, {len(dtypes)} dtypes and {len(levels)} lod_levels")

    def declared(append_batch_size: bool) -> list[Variable]:
        with program_guard(Program()):
            return [
                data(f"field {at}", shapes[at], append_batch_size, dtypes[at], levels[at]) for at in range(len(shapes))
            ]

    # Samples are gathered as for `layers.data`, which may put a batch axis in front.
    return _reader(BatchQueue(declared(True), capacity), declared(False), name, use_double_buffer)


def create_py_reader_by_data(
    capacity: int, feed_list: Sequence[Variable], name: str | None = None, use_double_buffer: bool = True
) -> ReaderVariable:
    """Like `py_reader`. The variables only describe the data; `read_file` gives new ones."""
    return _reader(BatchQueue(feed_list, capacity), feed_list, name, use_double_buffer)


def _reader(queue: BatchQueue, fields: Sequence[Variable], name: str | None, buffered: bool) -> ReaderVariable:
    if name is None:
        names = unique_name.generate("create_py_reader"), unique_name.generate("double_buffer")
    else:
        names = f"{name}_reader", f"{name}_double_buffer"
    return ReaderVariable(names[bool(buffered)], queue, list(fields))


def double_buffer(reader: ReaderVariable, place: Place | None = None, name: str | None = None) -> ReaderVariable:
    """Returns the same reader under another name, since every reader already prefetches."""
    _require_reader(reader)
    return ReaderVariable(name or unique_name.generate("create_double_buffer_reader"), reader.queue, reader.fields)


def read_file(reader: ReaderVariable) -> Variable | list[Variable]:
    """Returns the variables that hold the reader's next batch in each run."""
    _require_reader(reader)
    key = f"{unique_name.generate('read_file')}.tmp"
    outputs = [
        declare_feed(
            unique_name.generate(key),
            field.shape,
            dtype=field.dtype,
            lod_level=field.lod_level,
            stop_gradient=True,
            need_check_feed=field.need_check_feed,
        )
        for field in reader.fields
    ]
    append_read(reader, outputs)
    return outputs[0] if len(outputs) == 1 else outputs


def _require_reader(reader: object) -> None:
    if not isinstance(reader, ReaderVariable):
        raise ArgumentTypeError(f"expected a reader from layers.py_reader, but got {type(reader).__name__}")
