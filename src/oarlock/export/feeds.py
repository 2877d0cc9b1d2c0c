"""The feeds that an export is checked on: the user's, or plausible ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.errors import ArgumentTypeError, FeedError
from oarlock.export.ragged import lengths_names
from oarlock.ir.types import FLOATING, Spec, dtype_name
from oarlock.ir.variable import Variable
from oarlock.kernels.ragged import offsets_of
from oarlock.kernels.tensors import borrow, spec_of
from oarlock.runtime.feeds import as_cell
from oarlock.runtime.lod_tensor import Cell, describes
from oarlock.storage.weights import some
from oarlock.transforms.graph import Graph, Value

Feed = dict[str, Cell]


def given_feed(variables: Mapping[str, Variable], feed: Any) -> Feed:
    """Sequences come as a LoDTensor, or as rows with their lengths under the names of the ONNX inputs."""
    if not isinstance(feed, Mapping):
        raise ArgumentTypeError(f"feed must be a dict from names to arrays, but got {type(feed).__name__}")
    if missing := [name for name in variables if name not in feed]:
        raise FeedError(f"the sample feed lacks {some(missing)}")
    cells, unused = {}, set(feed) - set(variables)
    for name, variable in variables.items():
        cell = cells[name] = as_cell(variable, feed[name])
        assert cell.value is not None
        keys = lengths_names(name, sum(str(key).startswith(f"{name}.lengths") for key in feed))
        if keys and unused.issuperset(keys):
            unused -= set(keys)
            cell.lod = tuple(_offsets(key, np.asarray(feed[key])) for key in keys)
            if not describes(cell.lod, len(cell.value)):
                raise FeedError(f"feed '{name}' has {len(cell.value)} rows, which are not the sum of '{keys[-1]}'")
        came = spec_of(cell.value)
        if came.dtype != variable.dtype or not variable.spec.admits(came.shape):
            raise FeedError(f"feed '{name}' should be {variable.spec}, but is {came}")
        if variable.lod_level and not cell.lod:
            raise FeedError(
                f"feed '{name}' needs its sequences: a LoDTensor, or {some(lengths_names(name, variable.lod_level))}"
            )
    if unused:
        raise FeedError(
            f"the model has no feed {some(sorted(map(str, unused)))}; its feeds are {some(list(variables))}"
        )
    return cells


def _offsets(name: str, lengths: np.ndarray) -> tuple[int, ...]:
    if lengths.ndim != 1 or lengths.dtype.kind not in "iu":
        raise FeedError(f"feed '{name}' must be a vector of integers, but is {lengths.dtype}{list(lengths.shape)}")
    return offsets_of(lengths)


def plausible_feed(specs: Mapping[str, Spec], graph: Graph, batch: int) -> Feed:
    """Feeds of one depth get the same sequences, as words and their labels have."""
    random, limits = np.random.default_rng(batch), _id_limits(graph)
    feed = {}
    for name, spec in specs.items():
        rows, lod = batch, []
        for _ in range(spec.lod_level):
            lod.append(offsets_of(np.resize([4, 1, 6, 3], rows)))
            rows = lod[-1][-1]
        other = 64 if spec.rank >= 4 else 5  # an image must survive several strides
        shape = [size if size >= 0 else other if axis else rows for axis, size in enumerate(spec.shape)]
        limit = limits.get(graph.feeds[name], 2)
        values = random.random(shape) if spec.dtype in FLOATING else random.integers(limit, size=shape)
        feed[name] = Cell(borrow(values.astype(dtype_name(spec.dtype))), tuple(lod))
    return feed


def _id_limits(graph: Graph) -> dict[Value, int]:
    """For each integer value, the rows of the smallest table that it may reach."""
    limits: dict[Value, int] = {}
    for node in reversed(graph.nodes):
        found = [limits[value] for value in node.writes() if value in limits]
        if "Ids" in node.inputs and "W" in node.inputs:
            found = [size for size in node.input("W").spec.shape[:1] if size > 0]
        for value in node.reads() if found else ():
            if value.spec.dtype not in FLOATING:
                limits[value] = min([*found, limits.get(value, found[0])])
    return limits


def as_arrays(name: str, cell: Cell) -> dict[str, np.ndarray]:
    """A feed or a fetch as ONNX has it."""
    assert cell.value is not None
    lengths = [np.diff(level).astype(np.int64) for level in cell.lod]
    return {name: cell.value.contiguous().numpy(), **dict(zip(lengths_names(name, len(lengths)), lengths))}
