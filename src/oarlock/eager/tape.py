"""The record of what eager code has run, and the walk back through it.

This is not torch's tape, which cannot do three things that dygraph programs rely on: a backward pass after the weights
have changed, a `stop_gradient` that is set after the tensor was used, and the gradient of any intermediate tensor.
"""

import heapq
import itertools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor

from oarlock.eager.views import ViewGroup
from oarlock.errors import RunError
from oarlock.ir.dialect import dialect
from oarlock.kernels import autograd
from oarlock.kernels.rows import SelectedRows, summed

if TYPE_CHECKING:
    from oarlock.eager.hooks import Hooks

ZERO = object()  # a gradient of zeros that nothing has asked to see yet

Gradient = Tensor | SelectedRows
Gradients = Sequence[Gradient | None]
_T = TypeVar("_T")

next_serial = itertools.count().__next__
latest_root: "Track | None" = None  # of the last backward pass, until a gradient is cleared
# After a backward pass, each is called with its owner and the tracks of the leaves that got a gradient.
listeners: weakref.WeakKeyDictionary[object, Callable[..., None]] = weakref.WeakKeyDictionary()
_passes: "list[set[Track]]" = []  # for each backward pass under way, the leaves that passes inside it have reached


class Track:
    """A tensor's gradient and its `stop_gradient`. It holds neither the tensor nor its step, so forms no cycle."""

    __slots__ = ("gradient", "gradient_views", "hooks", "stop")

    def __init__(self, stop: bool) -> None:
        self.stop = stop
        self.gradient: Any = None
        self.gradient_views: weakref.ref[ViewGroup] | None = None
        self.hooks: Hooks | None = None

    def views(self) -> ViewGroup | None:
        """The tensors that share the gradient's values, such as `x.grad.detach()`."""
        return self.gradient_views() if self.gradient_views else None

    def set_gradient(self, gradient: object) -> None:
        """Changes the gradient for its views too. None leaves them their values."""
        self.gradient = gradient
        if self.gradient_views and (views := self.views()):
            if gradient is ZERO and (members := views.others(None)):
                views.spread(torch.zeros_like(members[0]._data), None)
                views.release_gradient()  # in Paddle the next backward pass takes new memory
            else:
                views.spread(gradient, None)


Edge = tuple[Track, "Step | None"]  # a tensor, and the step that made it
Root = tuple[Edge, Tensor, Tensor | None]  # a tensor where a backward pass starts, its values and any given gradient


class Step:
    """A node of the tape, with a track for each of its results and an edge for each input that wants a gradient.

    A subclass says how to differentiate it: an operator, a captured graph, or anything else with a backward function.
    """

    __slots__ = ("serial", "sources", "tracks")

    serial: float  # later steps have higher ones
    sources: Sequence[Edge | None]
    tracks: list[Track]  # none, once the step is spent

    def gradients(self, incoming: Gradients, wanted: list[bool]) -> Gradients:
        """The gradients of the sources, given those of the results. Either list may hold None."""
        raise NotImplementedError

    def maker_of(self, track: Track) -> "Step":
        """The step of the single operator that made one of its results."""
        return self

    def is_spent_for(self, track: Track) -> bool:
        return not self.tracks

    def spend(self) -> None:
        self.sources, self.tracks = (), []


def flow(
    seeds: Iterable[tuple[Edge, _T]],
    pull: Callable[[Step, dict[Track, _T]], Iterable[tuple[Edge | None, _T | None]]],
    add: Callable[[Track, _T, _T], _T],
) -> dict[Track, _T]:
    """Backpropagates, latest step first so that each has all its gradients. Returns the gradients of the leaves."""
    sums: dict[Track, _T] = {}
    queue: list[tuple[float, Step]] = []
    seen: set[Step] = set()
    arrivals: Iterable[tuple[Edge | None, _T | None]] = seeds
    while True:
        for edge, gradient in arrivals:
            if edge is not None and gradient is not None:
                track, origin = edge
                sums[track] = add(track, sums[track], gradient) if track in sums else gradient
                if origin is not None and origin not in seen:
                    seen.add(origin)
                    heapq.heappush(queue, (-origin.serial, origin))
        if not queue:
            return sums
        arrivals = pull(heapq.heappop(queue)[1], sums)


def spent_error() -> RunError:
    return RunError(
        "the gradient must pass through operators that an earlier backward pass has freed",
        "Detach the tensor that outlives its step, or give the earlier pass retain_graph=True.",
    )


def backward(roots: Sequence[Root], retain: bool) -> None:
    """Sets the gradient of every tensor that the roots depend on. One with no gradient starts from ones."""
    global latest_root
    rules, own = dialect(), set()

    def add(track: Track, total: Gradient, term: Gradient) -> Gradient:
        if track in own and type(total) is Tensor and type(term) is Tensor:
            return total.add_(term)
        own.add(track)
        return summed([total, term])

    def pull(step: Step, sums: dict[Track, Gradient]) -> Iterable[tuple[Edge | None, Gradient | None]]:
        if not step.tracks:
            if rules.stops_at_spent_graph:
                return ()
            raise spent_error()
        incoming = []
        for track in step.tracks:
            if (gradient := sums.pop(track, None)) is not None:
                track.gradient = gradient
            # A captured graph falls apart into its operators here, so that the hook gets the whole gradient.
            if track.hooks and step.maker_of(track) is step and gradient is not None:
                gradient = track.hooks.on_data(gradient)
            incoming.append(gradient)
        sources, wanted = step.sources, []
        for edge in sources:
            wanted.append(edge is not None and not edge[0].stop)
            if edge is not None and edge[0].stop and not rules.sums_gradients:
                edge[0].gradient = ZERO
        results = step.gradients(incoming, wanted) if any(wanted) else ()
        if not retain:
            step.spend()
        return itertools.compress(zip(sources, results), wanted)

    for (root, origin), _, seed in roots:
        if origin is not None and origin.is_spent_for(root):
            if root is latest_root and seed is None and not rules.sums_gradients:
                return  # the gradients that it would set are still there
            raise spent_error()
        latest_root = root if seed is None else None
    _passes.append(reached := set[Track]())
    try:
        with autograd.untaped():
            seeds = [(edge, torch.ones_like(values) if seed is None else seed) for edge, values, seed in roots]
            leaves: dict[Track, Gradient] = flow(seeds, pull, add)
            for track, gradient in leaves.items():
                if track.hooks:
                    gradient = track.hooks.on_data(gradient)
                adds = rules.sums_gradients and track.gradient is not None and track.gradient is not ZERO
                track.set_gradient(summed([track.gradient, gradient]) if adds else gradient)
                if track.hooks:
                    track.hooks.on_summed()
    finally:
        _passes.pop()
    if _passes:  # a PyLayer's backward function runs this pass, so the gradients are not complete yet
        _passes[-1].update(reached, leaves)
    elif listeners:
        for owner, listener in list(listeners.items()):
            listener(owner, reached.union(leaves))
