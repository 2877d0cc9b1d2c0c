"""Runs a program on several places of one device: splits the feed, and joins what is fetched."""

import copy
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from oarlock.distributed import collectives
from oarlock.errors import FeedError, RunError
from oarlock.ir.precision import requested
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.kernels.sequence import ragged
from oarlock.kernels.tensors import spec_of
from oarlock.runtime.backends import find_backend
from oarlock.runtime.executor import known_names
from oarlock.runtime.feeds import as_cell, as_feed
from oarlock.runtime.lod_tensor import Cell, LoDTensor
from oarlock.runtime.plan import Plan
from oarlock.runtime.scope import Scope
from oarlock.transforms.data_parallel import lower_on_places, name_at

Feed = Mapping[str, object]


def split_feed(program: Program, feed: Feed, count: int, round_down: bool) -> list[Feed]:
    """Splits a batch into a feed for each place, or fewer if it runs out first."""
    variables = program.global_block().vars
    pieces = {name: _split(variables[name], feed[name], count, round_down) for name in known_names(variables, feed)}
    filled = {name: len(each) for name, each in pieces.items() if not variables[name].persistable}
    if len(set(filled.values())) > 1:
        raise FeedError(f"the feeds differ in batch size, and so in how many places they fill: {filled}")
    return [{name: each[at] for name, each in pieces.items()} for at in range(min(filled.values(), default=count))]


def _split(variable: Variable, given: object, count: int, round_down: bool) -> list[LoDTensor]:
    """Each place takes the batch's size over `count`, rounded up or down, and the last takes what is left."""
    cell = as_cell(variable, given)
    assert cell.value is not None
    size = len(cell.lod[0]) - 1 if cell.lod else len(cell.value)
    if variable.persistable and (size == 1 or variable.shape == cell.value.shape):
        return [LoDTensor(cell)] * count
    if variable.persistable and size % count:
        raise FeedError(f"feed '{variable.name}' has {size} rows, which is not {variable.spec} for 1 or {count} places")
    if not size:
        return [LoDTensor(cell)]
    firsts = range(0, size, max(size // count, 1) if round_down else -(-size // count))[:count]
    pieces, start = [], 0
    for first, end in itertools.pairwise([*firsts, size]):
        rows, lod = ragged.select(cell.lod, np.arange(first, end))
        pieces.append(LoDTensor(Cell(cell.value[start : start + len(rows)], lod)))
        start += len(rows)
    return pieces


def join(name: str, cells: Sequence[Cell]) -> Cell:
    """Concatenates what the places fetched for one variable."""
    values: list[Any] = [cell.value for cell in cells]
    if not all(isinstance(value, torch.Tensor) for value in values):
        raise RunError(f"cannot join '{name}' across places, since it is not a tensor", "Pass return_merged=False.")
    if len({value.shape[1:] for value in values}) > 1:
        came = ", ".join(str(spec_of(value)) for value in values)
        raise RunError(f"cannot join '{name}' across places, which give {came}", "Pass return_merged=False.")
    return Cell(torch.cat(values), ragged.joined([cell.lod for cell in cells]))


def share_weights(program: Program, scope: Scope) -> None:
    """Gives every worker of the job rank 0's persistables."""
    found = (scope.find_var(name) for name in sorted({each.name for each in program.list_vars() if each.persistable}))
    cells: list[Any] = [cell for cell in found if cell is not None and isinstance(cell.value, torch.Tensor)]
    for cell, value in zip(cells, collectives.broadcast_weights([cell.value for cell in cells])):
        cell.store(value, cell.lod)


class Replicas:
    """The places' state. The first place's is the scope itself; another keeps only the persistables that differ."""

    def __init__(self, scope: Scope, pools: bool) -> None:
        self.scope = scope
        self._pools = pools  # the places update running totals in turn, instead of each keeping its own
        self._inner = scope.new_scope()
        self._apart: frozenset[str] = frozenset()
        self._left: dict[str, object] = {}  # the first place's values after the last run
        self._count = 1

    def execute(
        self,
        program: Program,
        feeds: Sequence[Feed],
        fetch_names: tuple[str, ...],
        loss_weight: float,
        device: str,
        optimize: bool,
    ) -> list[list[Cell]]:
        """Runs one step on as many places as there are feeds. For each fetch, returns what each place gave."""
        block, count = program.global_block(), len(feeds)
        names = known_names(block.vars, feeds[0])
        if any(known_names(block.vars, feed) != names for feed in feeds[1:]):
            raise FeedError(f"each place needs the same feeds, but they have {[sorted(feed) for feed in feeds]}")
        place = torch.device(device)
        given = {name: [as_feed(block.vars[name], feed[name], place) for feed in feeds] for name in names}
        varying = frozenset(
            name
            for name, cells in given.items()
            if not (block.vars[name].persistable and all(_equal(cells[0].value, each.value) for each in cells[1:]))
        )

        backend, plans = find_backend(program.backend), program.compiled
        manner = (loss_weight, self._pools)
        key = ("places", names, fetch_names, count, varying, manner, device, optimize, backend, requested())
        if (key, self._apart) not in plans:
            graph, apart = lower_on_places(block, names, fetch_names, count, varying | self._apart, *manner)
            kept = self._apart | {name for name in apart if name in graph.stores}
            # The run adds to what is kept apart, and that must not make the next one compile again.
            plans[key, self._apart] = plans[key, kept] = Plan(block, graph, device, optimize, backend), kept
        plan, self._apart = plans[key, self._apart]

        self._count = max(self._count, count)
        self._follow_first_place()
        by_name = {name_at(name, at): cell for name, cells in given.items() for at, cell in enumerate(cells)}
        fetched = plan.run([by_name[name] for name in plan.graph.feeds], self._inner)
        self._left = {name: cell.value for name, cell in self._firsts()}
        return [fetched[at :: len(fetch_names)] for at in range(len(fetch_names))]

    def _firsts(self) -> Iterable[tuple[str, Cell]]:
        return ((name, self.scope.find_var(name) or Cell()) for name in self._apart)

    def _follow_first_place(self) -> None:
        """Copies the scope's values to the other places, at first and whenever a load or the like sets them."""
        for (name, first), at in itertools.product(self._firsts(), range(1, self._count)):
            own = self._inner.var(name_at(name, at))
            if first.value is not None and (own.value is None or not _equal(first.value, self._left.get(name))):
                own.store(copy.deepcopy(first.value), first.lod)


def _equal(a: object, b: object) -> bool:
    return a is b or (isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and torch.equal(a, b.to(a.device)))
