"""An entry in a compiled function's cache: the guards of one call, and its graph unless it had a graph break."""

import collections
import functools
import threading
from collections.abc import Callable
from typing import Any, cast

from oarlock.eager import hooks
from oarlock.eager.capture import purity
from oarlock.eager.capture.guard_builder import TENSOR_FIELDS, GuardBuilder
from oarlock.eager.capture.guards import Guard
from oarlock.eager.capture.observer import Observer
from oarlock.eager.capture.recording import Break, Recording, Symbol
from oarlock.eager.capture.region import Region
from oarlock.eager.capture.sizes import FixedSizes, Sizes
from oarlock.eager.tensor import VarBase
from oarlock.eager.tracer import Tracer, overwrite
from oarlock.errors import OarlockError, Site, user_site
from oarlock.ir import precision
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dialect import dialect
from oarlock.runtime.backends import Backend

MISSED = object()
_MOST_REFUSED = 256

# Rebuilds part of a result from the guarded objects and the graph's tensors.
Rebuilder = Callable[[list[object], list[VarBase]], object]

one_at_a_time = threading.Lock()  # a process has one watcher


def surroundings(tracer: Tracer) -> dict[str, object]:
    """The global state that layers read besides their arguments."""
    return {
        "train mode": tracer.training,
        "eval mode": tracer.evaluating,
        "autocast": precision.current(),
        "auto_cast's lists": precision.forced,
        "saved_tensors_hooks": hooks.packing is not None,
        "the device": tracer.device,
        "the release's behaviour": dialect(),
        "the program's random_seed": default_main_program().random_seed,
    }


class Entry:
    """Making one runs the function eagerly, and leaves what it returned in `first_result`."""

    def __init__(
        self,
        tracer: Tracer,
        function: Callable[..., object],
        args: tuple[object, ...],
        kwargs: dict[str, object],
        backend: Backend,
    ) -> None:
        recording, self.surroundings = Recording(), surroundings(tracer)
        observer = Observer(recording.interrupt)
        unguarded: dict[str, str] = {}
        builder = GuardBuilder({"function": function, "args": args, "kwargs": kwargs}, unguarded.setdefault)
        with recording.watching(), observer.watching(builder):
            self.first_result = function(*args, **kwargs)

        start = observer.start or user_site()
        self._results: dict[Symbol, int] = {}
        for reason, name in unguarded.items():
            recording.refuse(reason, observer.sites.get(name, start))
        if not recording.breaks:
            self._rebuild = self._rebuilder(self.first_result, recording, builder, start)
            self._inputs = self._find_inputs(recording, builder, start)
            self._stores = self._find_stores(recording, builder, start)
            self._views = self._find_views(recording, builder)

        self.check = builder.checker()
        self.guards: list[Guard] = builder.code.guards
        if changed := _changed(builder, self.check(function, args, kwargs)):
            recording.refuse(f"changes {changed.path}", observer.sites.get(changed.name, start))
        for name in (name for name, value in surroundings(tracer).items() if value != self.surroundings[name]):
            recording.refuse(f"changes {name}", start)

        self.region: Region | None = None
        if not recording.breaks:
            recording.forget_tracks()
            try:
                self.region = Region(recording, list(self._results), str(tracer.device), backend)
            except OarlockError as error:
                recording.refuse(f"cannot be written as a program: {error.args[0]}", start)
        self.breaks: list[Break] = recording.breaks
        self._refused: set[object] = set()  # the shapes of inputs for which a size inside was found to differ

    def _find_inputs(self, recording: Recording, builder: GuardBuilder, start: Site | None) -> list[int]:
        given = [symbol for symbol in recording.sources if symbol.constant is None]
        if any(symbol.track not in builder.tensors for symbol in given):
            recording.refuse("uses a tensor that it does not reach through its arguments, attributes or globals", start)
            return []
        for symbol in given:
            builder.require_sizes(builder.tensors[symbol.track], symbol.sizes_read or {})
        return [builder.tensors[symbol.track] for symbol in given]

    def _find_stores(self, recording: Recording, builder: GuardBuilder, start: Site | None) -> list[tuple[int, int]]:
        stores = []
        for target, symbol in recording.overwritten.values():
            if (position := builder.position_of(target)) is not None:
                if symbol.on_tape:
                    recording.refuse(f"overwrites {builder.path_of(position).path} with what has a gradient", start)
                stores.append((position, self._results.setdefault(symbol, len(self._results))))
        return stores

    def _find_views(self, recording: Recording, builder: GuardBuilder) -> list[tuple[Rebuilder, int]]:
        """Each result that is a view, after a way to find a tensor whose memory it shares."""
        objects = {symbol: builder.tensors.get(symbol.track) for symbol in recording.sources}
        objects |= {symbol: builder.position_of(target) for target, symbol in recording.overwritten.values()}
        bases: dict[Symbol, Rebuilder] = {
            symbol: functools.partial(_object_at, position)
            for symbol, position in objects.items()
            if position is not None
        }
        views = []
        for symbol, position in self._results.items():
            if (base := symbol.base or symbol) not in bases:
                bases[base] = functools.partial(_result_at, position)
            elif objects.get(symbol) is None:
                views.append((bases[base], position))
        return views

    def _rebuilder(self, value: Any, recording: Recording, builder: GuardBuilder, start: Site | None) -> Rebuilder:
        if purity.is_atom(value):
            return lambda *_: value
        if (position := builder.position_of(value)) is not None:
            return functools.partial(_object_at, position)
        if isinstance(value, VarBase):
            return self._tensor_rebuilder(value, recording, start)
        kind: Any = value._plain if type(value) in (Sizes, FixedSizes) else type(value)
        part = functools.partial(self._rebuilder, recording=recording, builder=builder, start=start)
        if kind in (dict, collections.OrderedDict):
            pairs = [(part(key), part(item)) for key, item in value.items()]
            return lambda *found: kind((key(*found), item(*found)) for key, item in pairs)
        if kind in (list, tuple) or (isinstance(value, tuple) and hasattr(kind, "_make")):
            parts, make = list(map(part, value)), getattr(kind, "_make", kind)
            return lambda *found: make([each(*found) for each in parts])
        recording.refuse(f"returns a new {kind.__name__}", start)
        return lambda *_: None

    def _tensor_rebuilder(self, tensor: VarBase, recording: Recording, start: Site | None) -> Rebuilder:
        symbol, own = recording.symbol(tensor), vars(tensor).keys() - TENSOR_FIELDS
        extras = {name: getattr(tensor, name) for name in own}
        if not all(map(purity.is_atom, extras.values())):
            recording.refuse("returns a tensor that holds other objects", start)
        if not (symbol.on_tape or tensor.stop_gradient):
            recording.refuse("returns a new tensor that wants a gradient of its own", start)
        position = self._results.setdefault(symbol, len(self._results))

        def build(_: list[object], results: list[VarBase]) -> VarBase:
            vars(results[position]).update(extras)
            return results[position]

        return build

    def run(self, objects: list[Any]) -> object:
        """What the function would return, given that the guards hold; or MISSED, having changed nothing."""
        assert self.region is not None
        inputs = [objects[position] for position in self._inputs]
        if self._refused and _shapes(inputs) in self._refused:
            return MISSED
        if any(_shares_with_any(objects[position], objects) for position, _ in self._stores):
            return MISSED  # the graph would not see its own write through the other tensor
        results = self.region.run(inputs)
        if results is None:
            if len(self._refused) < _MOST_REFUSED:
                self._refused.add(_shapes(inputs))
            return MISSED
        for position, result in self._stores:
            overwrite(objects[position], results[result], True)
        for base, view in self._views:
            cast(VarBase, base(objects, results))._share_with(results[view])
        return self._rebuild(objects, results)


def _object_at(position: int, objects: list[object], _: list[VarBase]) -> object:
    return objects[position]


def _result_at(position: int, _: list[object], results: list[VarBase]) -> VarBase:
    return results[position]


def _shares_with_any(tensor: VarBase, objects: list[object]) -> bool:
    return tensor._views is not None and not set(map(id, tensor._views.others(tensor))).isdisjoint(map(id, objects))


def _shapes(tensors: list[VarBase]) -> tuple[object, ...]:
    return tuple(tensor._data.shape for tensor in tensors)


def _changed(builder: GuardBuilder, found: int | list[object]) -> Guard | None:
    if isinstance(found, int):
        return builder.code.guards[found]
    return next((builder.path_of(at) for at, each in enumerate(found) if each is not builder.objects[at]), None)
