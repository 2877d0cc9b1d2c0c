"""A captured graph as one step of the tape."""

import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from oarlock.eager.capture.functions import Functions
from oarlock.eager.capture.recording import Call, Recording, Symbol
from oarlock.eager.operands import edge_of
from oarlock.eager.steps import Keywords, OpStep
from oarlock.eager.tape import ZERO, Edge, Gradients, Step, Track, next_serial
from oarlock.eager.tensor import VarBase
from oarlock.kernels import autograd
from oarlock.runtime.backends import Backend
from oarlock.transforms.graph import Value

_SPENT = Step()
_SPENT.serial = -1
_SPENT.spend()


class _Backward(NamedTuple):
    """A compiled backward function, for one choice of the outputs that have gradients and the inputs that want them."""

    function: Callable[..., list[Any]]
    untouched: list[Call]  # what a later backward pass may still go through
    zeroed: list[bool]  # for each result, whether a gradient is stopped at it


def _leading_to(ends: Collection[Symbol], calls: Sequence[Call], is_open: Callable[[Symbol], bool]) -> list[Call]:
    reached, found = set(filter(is_open, ends)), []
    for call in reversed(calls):
        if not reached.isdisjoint(call.tracks):
            found.append(call)
            reached.update(source for source in call.sources if source and is_open(source))
    return found[::-1]


class Region:
    """A captured graph with its compiled functions."""

    def __init__(self, recording: Recording, results: Sequence[Symbol], device: str, backend: Backend) -> None:
        """Its inputs are the recording's sources that are not constants."""
        self.results, self._stops = results, [symbol.track.stop for symbol in results]
        self.tracked = [symbol for symbol in results if symbol.on_tape]
        on_tape = _leading_to(self.tracked, recording.calls, lambda symbol: symbol in self.tracked or not symbol.stop)
        checked = [symbol for symbol in recording.made if symbol.sizes_read is not None]
        self.program = recording.program({})
        self.functions = functions = Functions(
            self.program, recording.sources, recording.calls, on_tape, results, checked, device, backend
        )
        used = {source for call in on_tape for source in call.sources}
        self.differentiable_inputs = [at for at, symbol in enumerate(functions.inputs) if symbol in used]
        layout = functions.layout
        self.places = {value: at for at, value in enumerate([*layout.kept, *layout.measured])}
        self._expected = [
            (self.places[value], self.places[value] >= len(layout.kept), symbol.spec.rank, symbol.sizes_read or {})
            for symbol, value in zip(checked, layout.checked)
        ]
        self._backwards: dict[tuple[object, ...], _Backward] = {}

    def run(self, inputs: list[VarBase]) -> list[VarBase] | None:
        """None if a size that the code read has turned out different."""
        with autograd.untaped():
            *made, saved = self.functions.forward(*[each._data for each in inputs], *[each.lod for each in inputs])
        for place, is_shape, rank, sizes in self._expected:
            shape = saved[place] if is_shape else saved[place].shape
            if len(shape) != rank or any(shape[axis] != size for axis, size in sizes.items()):
                return None
        results = list(map(VarBase, made, self._stops, made[len(self._stops) :]))
        if self.tracked:
            step = RegionStep(self, [edge_of(inputs[at]) for at in self.differentiable_inputs], saved)
            for symbol, result in zip(self.results, results):
                if symbol.on_tape:
                    result.origin = step
                    step.tracks.append(result.track)
        return results

    def backward(self, seeded: tuple[bool, ...], stopped: tuple[bool, ...], wanted: tuple[bool, ...]) -> _Backward:
        if (key := (seeded, stopped, wanted)) not in self._backwards:
            functions, ends = self.functions, list(itertools.compress(self.tracked, seeded))
            differentiable_inputs = [functions.inputs[at] for at in self.differentiable_inputs]
            stops = dict(zip(self.tracked, stopped)) | {each: not on for each, on in zip(differentiable_inputs, wanted)}
            passed = _leading_to(ends, functions.on_tape, lambda symbol: not stops.get(symbol, symbol.stop))
            met = {source for call in passed for source in call.sources}
            self._backwards[key] = _Backward(
                functions.backward(ends, stops, [*differentiable_inputs, *self.tracked]),
                sorted(set(functions.on_tape).difference(passed), key=functions.positions.__getitem__),
                [stop and symbol in met for symbol, stop in zip(self.tracked, stopped)],
            )
        return self._backwards[key]


class RegionStep(Step):
    """Runs a compiled backward function. For any other use of the tape, it expands into one step for each operator."""

    __slots__ = ("_makers", "_region", "_saved", "_untouched")

    def __init__(self, region: Region, sources: list[Edge | None], saved: list[Any]) -> None:
        self._region, self.sources, self._saved, self.serial = region, sources, saved, next_serial()
        self.tracks: list[Track] = []
        self._makers: dict[Track, Step] | None = None

    def gradients(self, incoming: Gradients, wanted: list[bool]) -> Gradients:
        if self._makers is not None:
            return incoming
        seeded = tuple([each is not None for each in incoming])
        backward = self._region.backward(seeded, tuple([track.stop for track in self.tracks]), tuple(wanted))
        results = backward.function(*self._saved, *itertools.compress(incoming, seeded))
        for track, total, is_zeroed in zip(self.tracks, results[len(wanted) :], backward.zeroed):
            if is_zeroed or total is not None:
                track.gradient = ZERO if is_zeroed else total
        self._untouched = backward.untouched
        return results

    def spend(self) -> None:
        if self._makers is None:
            if untouched := getattr(self, "_untouched", None):
                self._expand(untouched)
            else:
                self.sources = self.tracks = self._saved = []

    def is_spent_for(self, track: Track) -> bool:
        return not (self._makers[track] if self._makers else self).tracks

    def maker_of(self, track: Track) -> Step:
        if self._makers is None and self.tracks:
            self._expand(self._region.functions.on_tape)
        return self._makers[track] if self._makers else self

    def _expand(self, calls: Sequence[Call]) -> None:
        """Makes a step for each of the calls, and from then on only passes gradients on to those."""
        region = self._region
        edges: dict[Symbol, Any] = {
            region.functions.inputs[at]: edge for at, edge in zip(region.differentiable_inputs, self.sources)
        }
        edges |= {symbol: (track, _SPENT) for symbol, track in zip(region.tracked, self.tracks)}

        def edge(symbol: Symbol) -> Edge:
            if symbol not in edges:
                edges[symbol] = Track(symbol.stop), _SPENT if symbol.on_tape else None
            return edges[symbol]

        for number, call in enumerate(calls, 1):
            serial = self.serial - 1 + number / (len(calls) + 1)
            sources = [edge(symbol) if symbol else None for symbol in call.sources]
            step = OpStep(call.plan, *self._restored(call), sources, call.counts, serial)
            step.tracks = [edge(symbol)[0] for symbol in call.tracks]
            edges.update((symbol, (track, step)) for symbol, track in zip(call.tracks, step.tracks))
        self.sources, self._saved = [edges[symbol] for symbol in region.tracked], []
        self._makers = dict(self.sources)

    def _restored(self, call: Call) -> tuple[Keywords, list[object]]:
        """The keywords and the saved values of an operator's step."""
        layout, places, plan = self._region.functions.layout, self._region.places, call.plan
        slots = (*plan.definition.inputs, *plan.definition.outputs)

        def held(value: Value) -> object:
            return self._saved[places[value]] if value in places else layout.graph.constants[value]

        def shape(value: Value) -> object:
            return getattr(held(value), "shape", held(value))

        def by_slot(at: int, of: Callable[[Value], object]) -> object:
            found = list(map(of, layout.pool(call, at)))
            return (found if slots[at].many else found[0]) if found else () if slots[at].lod_of else None

        node, keywords = layout.nodes[call], call.keywords
        given = {
            at: [VarBase(held(v)) for v in node.inputs[at]] for at in node.definition.attr_slots if at in node.inputs
        }
        if given:
            keywords = {**keywords, **plan.keywords(node.attrs, given)}
        backward = plan.gradient
        return keywords, [
            *(by_slot(at, held) for at in backward.kept),
            *(by_slot(at, shape) for at in backward.measured),
        ]
