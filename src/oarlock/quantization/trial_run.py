"""Tries a model beside its int8 copy, for `oarlock quantize`. Made-up feeds serve only to time them."""

import statistics
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from oarlock.errors import FeedError, FormatError, OarlockError
from oarlock.ir.types import FLOATING, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import fluid
from oarlock.quantization._comparison import Ratio
from oarlock.quantization._samples import Feed
from oarlock.quantization.saved_models import SavedModel
from oarlock.runtime.lod_tensor import LoDTensor
from oarlock.storage.program_file import boundary

_MOST_BATCHES, _TIMED_RUNS = 8, 5
_MADE_UP_LENGTH = 16
_NO_DATA = "Timed on random inputs. Accuracy was not measured: that takes your own data, as --calibration."


def read_feeds(model: SavedModel, path: Path, batch_size: int) -> list[Feed]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise FormatError(f"{path} is not an archive of arrays", "Write one with numpy.savez.") from None
    return _batches(model, arrays, batch_size)


def _variables(model: SavedModel) -> list[Variable]:
    return list(map(model.program.global_block().var, boundary(model.program, "feed")))


def _batches(model: SavedModel, arrays: Mapping[str, np.ndarray], size: int) -> list[Feed]:
    variables = _variables(model)
    size = next((each.shape[0] for each in variables if each.shape[:1] > (0,) and not each.lod_level), size)
    divided = {each.name: _divided(each, arrays, size) for each in variables}
    if len({len(batches) for batches in divided.values()}) != 1:
        raise FeedError(f"the feeds {', '.join(divided)} must have the same number of samples")
    return [dict(zip(divided, batch)) for batch in zip(*divided.values())]


def _divided(variable: Variable, arrays: Mapping[str, np.ndarray], size: int) -> Sequence[np.ndarray | LoDTensor]:
    name, key = variable.name, f"{variable.name}.lengths"
    if variable.lod_level > 1:
        raise FeedError(f"a file cannot hold the nested sequences of '{name}'; use oarlock.quantization.quantize_model")
    if missing := [each for each in [name] + [key] * variable.lod_level if each not in arrays]:
        raise FeedError(f"the model needs an array '{missing[0]}', but the file has {', '.join(arrays) or 'none'}")
    rows, dtype = arrays[name], dtype_name(variable.dtype)
    if not (rows.ndim and rows.size and np.can_cast(rows.dtype, dtype, "same_kind")):
        raise FeedError(f"'{name}' should be {variable.spec}, but is {rows.dtype}{list(rows.shape)}")
    rows = rows.astype(dtype, copy=False)
    if key not in arrays:
        return [rows[at : at + size] for at in range(0, len(rows), size)]
    lengths = arrays[key].ravel()
    if lengths.dtype.kind not in "iu" or lengths.sum() != len(rows) or lengths.min() < 0:
        raise FeedError(f"'{key}' must be integers that add up to the {len(rows)} rows of '{name}'")
    groups = [lengths[at : at + size].tolist() for at in range(0, len(lengths), size)]
    parts = np.split(rows, np.cumsum(list(map(sum, groups)))[:-1])
    return [fluid.create_lod_tensor(part, [group], fluid.CPUPlace()) for part, group in zip(parts, groups)]


def _made_up(model: SavedModel, size: int) -> list[Feed]:
    random, arrays = np.random.RandomState(0), {}
    block = model.program.global_block()
    for variable in _variables(model):
        first, *others = variable.shape or (-1,)
        rows = size * _MADE_UP_LENGTH if variable.lod_level else first if first > 0 else size
        shape = [rows, *(_MADE_UP_LENGTH if each < 0 else each for each in others)]
        tables = [block.var(op.input("W")[0]).shape[0] for op in block.ops if variable.name in op.input("Ids")]
        is_float = variable.dtype in FLOATING
        values = random.uniform(-1, 1, shape) if is_float else random.randint(min(tables, default=1), size=shape)
        arrays[variable.name] = values.astype(dtype_name(variable.dtype))
        if variable.lod_level:
            arrays[f"{variable.name}.lengths"] = np.full(size, _MADE_UP_LENGTH)
    return _batches(model, arrays, size)


def table(exact: SavedModel, rounded: SavedModel, feeds: list[Feed] | None, batch_size: int) -> str:
    before, after = (sum(path.stat().st_size for path in model.files()) for model in (exact, rounded))
    rows = [
        ("", "float32", "int8", ""),
        ("size", f"{before:,} B", f"{after:,} B", f"{before / after:.2f} times smaller"),
    ]
    note = "Measured on the first calibration batches." if feeds else _NO_DATA
    try:
        tried = (feeds or _made_up(exact, batch_size))[:_MOST_BATCHES]
        errors = _errors(exact, rounded, tried) if feeds else []
        for model in (exact, rounded):
            model.run(tried[0])  # which compiles it
        turns = [[_seconds(model, tried[0]) for model in (exact, rounded)] for _ in range(_TIMED_RUNS)]
        slow, quick = (statistics.median(each) * 1000 for each in zip(*turns))
        rows += [("one batch", f"{slow:.2f} ms", f"{quick:.2f} ms", f"{slow / quick:.2f} times as fast"), *errors]
    except OarlockError as error:
        note = f"Speed and error were not measured, because a run failed: {error.args[0]}"
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [f"{a:{widths[0]}}  {b:>{widths[1]}}  {c:>{widths[2]}}  {d}".rstrip() for a, b, c, d in rows]
    return "\n".join([*lines, note])


def _seconds(model: SavedModel, feed: Feed) -> float:
    start = time.perf_counter()
    model.run(feed)
    return time.perf_counter() - start


def _errors(exact: SavedModel, rounded: SavedModel, feeds: list[Feed]) -> list[tuple[str, str, str, str]]:
    results = [[model.run(feed) for feed in feeds] for model in (exact, rounded)]
    rows = []
    for at in range(len(results[0][0])):
        expected, found = (np.concatenate([np.ravel(batch[at]) for batch in each]) for each in results)
        if expected.shape != found.shape or not expected.size:
            text = f"{found.size} values, where float32 gives {expected.size}"
        elif expected.dtype.kind == "f":
            decibels = Ratio().add(expected, found).decibels
            text = f"largest error {np.abs(expected - found).max():.2g}, signal to noise {decibels:.1f} dB"
        else:
            text = f"{np.mean(expected == found):.2%} the same"
        rows.append((f"output {at}", "", "", text))
    return rows
