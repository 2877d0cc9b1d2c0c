"""Notes the operators of one eager call, and writes them as a Program."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.call_plan import CallPlan, plan_for
from oarlock.eager.capture.sizes import FixedSizes, Sizes
from oarlock.eager.operands import Inputs, Operand, tensors_in
from oarlock.eager.steps import Keywords, OpStep
from oarlock.eager.tape import Track
from oarlock.eager.tensor import VarBase
from oarlock.errors import Site, user_site
from oarlock.ir import schema, unique_name
from oarlock.ir.aliases import Attrs
from oarlock.ir.defaults import STATIC
from oarlock.ir.dispatch import using_builder
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import LoD, Spec
from oarlock.ir.variable import Variable
from oarlock.kernels.tensors import to_numpy


class Break(NamedTuple):
    """Why a call could not become a graph."""

    reason: str
    site: Site | None

    def __str__(self) -> str:
        return f"{self.site}: the code {self.reason}" if self.site else f"the code {self.reason}"


@dataclass(eq=False)
class Symbol:
    """One value of a tensor: an input, a constant, or an operator's result."""

    spec: Spec
    track: Track
    is_parameter: bool = False
    constant: tuple[Tensor, LoD] | None = None
    on_tape: bool = False
    sizes_read: dict[int, int] | None = None  # empty if only its rank was
    stop: bool = True  # whether no gradient passes through it, once the call is over
    name: str = ""
    base: "Symbol | None" = None  # the first of the views that it is one of


@dataclass(eq=False)
class Call:
    """One recorded operator, with symbols in place of its tensors."""

    plan: CallPlan
    inputs: dict[str, object]
    attrs: dict[str, object]
    outputs: list[object]
    site: Site | None
    # If it went on the tape: what its OpStep had, with symbols for the sources and the tracks.
    keywords: Keywords = field(default_factory=dict)
    counts: Sequence[int] = ()
    sources: list[Symbol | None] = field(default_factory=list)
    tracks: list[Symbol] = field(default_factory=list)
    op: Operator | None = None


def _spec(tensor: VarBase) -> Spec:
    with watch.paused():
        return tensor.spec


def _may_change_rank(call: Call) -> bool:
    """Whether the result's rank depends on sizes or values, and not just on the ranks of the inputs."""
    given = [*map(call.inputs.get, call.plan.definition.attr_slots), *call.attrs.values()]
    return call.plan.definition.type.startswith("squeeze") or any(isinstance(each, Symbol) for each in given)


class Recording:
    """The watcher of one call. It keeps no values but those of constants."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.sources: list[Symbol] = []  # the inputs and constants
        self.made: list[Symbol] = []
        self.overwritten: dict[int, tuple[VarBase, Symbol]] = {}  # by the id of each input that is
        self.breaks: list[Break] = []
        self.symbols: dict[Track, Symbol] = {}
        self._used_while_stopped: list[tuple[Symbol, Site | None]] = []
        self._borrowed: list[tuple[Tensor, Tensor]] = []  # each constant, and the copy of it that is kept
        self._thread = threading.get_ident()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with watch.watched_by(self):
            yield
        for symbol, site in self._used_while_stopped:
            if not symbol.track.stop:
                self.refuse("turns a gradient on after using the tensor", site)
        if any(to_numpy(now).tobytes() != to_numpy(kept).tobytes() for now, kept in self._borrowed):
            self.refuse("changes an array that a tensor shares", user_site())
        for symbol in self.sources:
            symbol.stop = symbol.track.stop or symbol.constant is not None
        for symbol in self.made:
            symbol.stop = symbol.track.stop or not symbol.on_tape

    def forget_tracks(self) -> None:
        """A graph that is kept must not keep the first call's gradients."""
        for symbol in (*self.sources, *self.made):
            symbol.track = Track(symbol.track.stop)

    def _is_on(self) -> bool:
        return not self.breaks and threading.get_ident() == self._thread

    def refuse(self, reason: str, site: Site | None) -> None:
        if (found := Break(reason, site)) not in self.breaks:
            self.breaks.append(found)

    def interrupt(self, reason: str) -> None:
        if threading.get_ident() == self._thread:
            self.refuse(reason, user_site())

    def symbol(self, tensor: VarBase) -> Symbol:
        if tensor.track not in self.symbols:
            if type(tensor._data) is not Tensor:
                self.interrupt("uses a tensor that is sparse or has no value")
            self.sources.append(Symbol(_spec(tensor), tensor.track, tensor.mutable))
            self.symbols[tensor.track] = self.sources[-1]
        return self.symbols[tensor.track]

    def _used(self, given: object) -> object:
        if isinstance(given, (list, tuple)):
            return [self._used(each) for each in given]
        if not isinstance(given, VarBase):
            return given.copy() if isinstance(given, np.ndarray) else given
        if given.track.stop:
            self._used_while_stopped.append((self.symbol(given), user_site()))
        return self.symbol(given)

    def _made(self, result: Operand) -> object:
        if isinstance(result, list):
            return list(map(self._made, result))
        if result is None:
            return None
        return self._new(Symbol(_spec(result), result.track, on_tape=result.origin is not None))

    def _new(self, symbol: Symbol) -> Symbol:
        self.symbols[symbol.track] = symbol
        self.made.append(symbol)
        return symbol

    def operator(self, plan: CallPlan, inputs: Inputs, attrs: Attrs, results: Sequence[Operand]) -> None:
        definition = plan.definition
        if definition.effect and definition.canonical_form(attrs)[0].effect:
            self.interrupt(f"runs {definition.type}")
        if not self._is_on():
            return
        slots = {slot.name: inputs[slot.name] for slot in definition.listed_inputs}
        slots |= {slot: inputs.get(slot) for slot in definition.attr_slots}
        read, settings = [{name: self._used(each) for name, each in mapping.items()} for mapping in (slots, attrs)]
        call = Call(plan, read, settings, list(map(self._made, results)), user_site())
        made = (each for result in results for each in tensors_in(result))
        step = next((each.origin for each in made if each.origin is not None), None)
        if isinstance(step, OpStep):
            call.keywords, call.counts = step.keywords, step.counts
            call.sources = [edge and self.symbols[edge[0]] for edge in step.sources]
            call.tracks = [self.symbols[track] for track in step.tracks]
        if _may_change_rank(call) and isinstance(first := call.outputs[0], Symbol):
            first.sizes_read = {}
        self.calls.append(call)

    def overwrite(self, target: VarBase, result: VarBase) -> None:
        if not self._is_on():
            return
        if target.mutable:
            # It keeps its track, but from now on stands for the result's values.
            self._assign(result, target.track)
            if not target.track.stop:
                self.interrupt("overwrites a parameter that has a gradient")
        self.overwritten[id(target)] = target, self.symbols[target.track if target.mutable else result.track]

    def _assign(self, tensor: VarBase, track: Track) -> None:
        source = self.symbol(tensor)
        result = self._new(Symbol(source.spec, track))
        self.calls.append(Call(plan_for(schema.lookup("assign")), {"X": source}, {}, [result], user_site()))

    def detached(self, tensor: VarBase, result: VarBase) -> None:
        if self._is_on():
            self._assign(tensor, result.track)

    def viewed(self, base: VarBase, view: VarBase) -> None:
        if self._is_on():
            self.symbol(view).base = self.symbol(base).base or self.symbol(base)

    def constant(self, tensor: VarBase) -> None:
        if self._is_on():
            self._borrowed.append((tensor._data, kept := tensor._data.clone()))
            self.sources.append(Symbol(_spec(tensor), tensor.track, constant=(kept, tensor.lod)))
            self.symbols[tensor.track] = self.sources[-1]

    def shape_of(self, tensor: VarBase, sizes: Any) -> Any:
        if not self._is_on() or tensor._data is None:
            return sizes
        symbol = self.symbol(tensor)
        if type(sizes) is list:  # not for `spec`: the API reads that everywhere, and a checked value cannot be fused
            symbol.sizes_read = symbol.sizes_read or {}

        def note(axis: int, size: int) -> None:
            symbol.sizes_read = (symbol.sizes_read or {}) | {axis: size}

        return (Sizes if type(sizes) is list else FixedSizes)(sizes, note)

    def program(self, names: Mapping[Symbol, str]) -> Program:
        """Each symbol gets a variable, and its name. Those of `names` are chosen by the caller."""
        program = Program()
        block = program.global_block()

        def variables(given: object) -> object:
            if isinstance(given, list):
                return list(map(variables, given))
            return block.var(given.name) if isinstance(given, Symbol) else given

        def settle(symbol: Any, variable: Any) -> None:
            if isinstance(symbol, list):
                for pair in zip(symbol, variable):
                    settle(*pair)
            elif symbol is not None:
                symbol.name = variable.name
                variable.stop_gradient = symbol.stop

        with using_builder(STATIC), unique_name.guard():
            for position, symbol in enumerate(self.sources):
                shape, dtype, _, levels = symbol.spec
                name = names.get(symbol, f"input_{position}")
                settle(symbol, block.create_var(name=name, shape=shape, dtype=dtype, lod_level=levels))
            anchor = Variable(block, name="anchor")
            for call in self.calls:
                inputs, attrs = ({key: variables(each) for key, each in at.items()} for at in (call.inputs, call.attrs))
                settle(call.outputs, STATIC.build(call.plan.definition, inputs, attrs, None, None, None, anchor))
                call.op = block.ops[-1]
                call.op.site = call.site
            block._remove_var(anchor.name)
        return program
