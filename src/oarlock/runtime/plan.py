"""A program compiled for one choice of feeds and fetches."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

import oarlock.ops  # noqa: F401  (registers the operators)
from oarlock.errors import FeedError, RunError
from oarlock.ir.program import Program
from oarlock.kernels.layout import channels_last
from oarlock.kernels.process import prepare_process
from oarlock.runtime.codegen import generate
from oarlock.runtime.failure import explain
from oarlock.runtime.lod_tensor import Cell, LoD
from oarlock.runtime.scope import Scope
from oarlock.transforms.graph import Value
from oarlock.transforms.lower import lower
from oarlock.transforms.pipeline import run_passes


def plan_for(
    program: Program, feed_names: tuple[str, ...], fetch_names: tuple[str, ...], device: str, optimize: bool
) -> "Plan":
    """Compiles the program unless it has been since its last edit. Batch sizes and LoD play no part."""
    key, plans = (feed_names, fetch_names, device, optimize), program.compiled
    return plans.get(key) or plans.setdefault(key, Plan(program, *key))


class Plan:
    def __init__(
        self, program: Program, feed_names: Sequence[str], fetch_names: Sequence[str], device: str, optimize: bool
    ) -> None:
        prepare_process()
        self.block = program.global_block()
        self.device = torch.device(device)
        self.graph = graph = lower(self.block, feed_names, fetch_names)
        graph.device = device
        run_passes(graph, optimize)
        self._require_feeds()

        given = graph.feeds | graph.state
        returned = [*graph.fetches, *graph.stores.values()]
        needed = {*graph.results(), *(value for node in graph.nodes for value in node.reads())}
        # LoD goes in and comes out after the tensors: these are the positions of the tensors that it belongs to.
        self._lods_in = [(index, value.lod) for index, value in enumerate(given.values()) if value.lod in needed]
        self._lods_out = [(index, value.lod) for index, value in enumerate(returned) if value.lod]
        lods_in: list[Any] = [lod for _, lod in self._lods_in]
        lods_out: list[Value] = [lod for _, lod in self._lods_out]
        self.code = generate(graph, [*graph.feeds.values(), *graph.state.values(), *lods_in], [*returned, *lods_out])

    def run(self, feeds: Mapping[str, Cell], scope: Scope) -> list[Cell]:
        """Returns the fetches, which may share memory with the feeds, the scope and each other."""
        cells = [*feeds.values(), *self._load_state(scope)]
        arguments = [cell.value for cell in cells] + [cells[index].lod for index, _ in self._lods_in]
        try:
            results = self.code.function(*arguments)
        except Exception as error:
            raise explain(error, self.graph, self.code, self.block, feeds) from None

        fetched = len(self.graph.fetches)
        lods: dict[int, LoD] = {}
        for (index, _), lod in zip(self._lods_out, results[fetched + len(self.graph.stores) :]):
            # An operator that changes the number of rows ends the LoD that it was given.
            if lod and lod[-1][-1] == len(results[index]):
                lods[index] = lod
        for index, name in enumerate(self.graph.stores, fetched):
            cell = scope.persistent(name)
            cell.value, cell.lod = results[index], lods.get(index, ())
        return [Cell(results[index], lods.get(index, ())) for index in range(fetched)]

    def _load_state(self, scope: Scope) -> list[Cell]:
        cells: list[Cell] = []
        for name in self.graph.state:
            cell = scope.find_var(name)
            if cell is None or cell.value is None:
                raise self._no_value(name)
            if cell.value.device != self.device:
                cell.value = cell.value.to(self.device)
            if name in self.graph.channels_last and (converted := channels_last(cell.value)) is not cell.value:
                cell.value = converted
            cells.append(cell)
        return cells

    def _require_feeds(self) -> None:
        unfed = [self.block._find_var_recursive(name) for name in self.graph.state]
        missing = [each for each in unfed if each is not None and (each.is_data or each.need_check_feed)]
        missing = [each for each in missing if not each.persistable]
        if missing:
            declared = [
                f"'{each.name}' is {each.spec}" + (f", declared at {each.site}" * bool(each.site)) for each in missing
            ]
            names, fed = (", ".join(map(repr, each)) for each in ([v.name for v in missing], self.graph.feeds))
            raise FeedError(f"the program needs a feed for {names}, but got {fed or 'none'}", *declared)

    def _no_value(self, name: str) -> RunError:
        variable = self.block._find_var_recursive(name)
        details = [f"It is {variable.spec}, declared at {variable.site}."] if variable and variable.site else []
        if variable is not None and variable.persistable:
            advice = "Run the startup program first, in the same scope: exe.run(fluid.default_startup_program())"
            return RunError(f"'{name}' has no value in this scope", *details, advice)
        return RunError(f"'{name}' is read, but it is not fed and no earlier operator computes it", *details)
