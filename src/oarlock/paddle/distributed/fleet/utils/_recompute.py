"""Recomputation in dygraph mode, which trades time for memory."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from oarlock.eager.operands import tensors_in
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.frontend import layers
from oarlock.frontend.dygraph.grad_mode import enable_grad, is_grad_enabled
from oarlock.frontend.mode import in_dygraph_mode
from oarlock.ir import precision
from oarlock.kernels.tensor import generator
from oarlock.paddle.autograd import PyLayer, PyLayerContext, backward


class _Call:
    """A call that can be made again, on other tensors, with the random state and the precision that it first had."""

    def __init__(
        self, function: Callable[..., object], args: Sequence[object], kwargs: Mapping[str, object], keeps_random: bool
    ) -> None:
        self._function, self._keywords, self._given = function, list(kwargs), [*args, *kwargs.values()]
        self.tensors = [tensor for each in self._given for tensor in tensors_in(each)]
        self._random = (generator.get_state(), generator.get_cuda_states()) if keeps_random else None
        self._dtype, self._forced = precision.current(), precision.forced

    def __call__(self, tensors: Iterable[VarBase]) -> object:
        replacements = dict(zip(map(id, self.tensors), tensors))
        given = [
            type(each)(replacements.get(id(item), item) for item in each)
            if type(each) is list or type(each) is tuple
            else replacements.get(id(each), each)
            for each in self._given
        ]
        count = len(given) - len(self._keywords)
        return self._function(*given[:count], **dict(zip(self._keywords, given[count:])))

    @contextlib.contextmanager
    def as_before(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._random:
                stack.enter_context(generator.replaying(*self._random))
            if self._dtype in precision.LOW:
                stack.enter_context(precision.autocast(self._dtype))
            elif precision.current():
                stack.enter_context(precision.autocast(enabled=False))
            with precision.forcing(*self._forced), enable_grad():
                yield


class _Recompute(PyLayer):
    @staticmethod
    def forward(ctx: PyLayerContext, call: _Call, anchor: VarBase, *tensors: VarBase) -> object:
        ctx.save_for_backward(call, *tensors)
        ctx.set_materialize_grads(False)
        return call(tensors)

    @staticmethod
    def backward(ctx: PyLayerContext, *gradients: object) -> object:
        saved: Any = ctx.saved_tensor()
        call, leaves = saved[0], [VarBase(each._data, each.stop_gradient, each.lod) for each in saved[1:]]
        with call.as_before():
            returned = call(leaves)
        several = returned if isinstance(returned, (list, tuple)) else [returned]
        results = [tensor for each in several for tensor in tensors_in(each)]
        incoming: list[Any] = [each for given in gradients for each in (given if isinstance(given, list) else [given])]
        if len(results) != len(incoming):
            raise ArgumentError(f"recompute's function returned {len(incoming)} tensors, and then {len(results)}")
        if pairs := [pair for pair in zip(results, incoming) if pair[1] is not None and not pair[0].stop_gradient]:
            backward([result for result, _ in pairs], [gradient for _, gradient in pairs])
        return [None, *(each.grad for each in leaves)]


def recompute(
    function: Callable[..., object],
    *args: object,
    preserve_rng_state: bool = True,
    use_reentrant: bool = True,
    **kwargs: object,
) -> Any:
    """Calls the function and keeps only its arguments. The backward pass calls it again for the rest.

    Differs: The function's parameters get their gradients even if no argument needs one, and it draws the same random
    numbers again on a CPU too. In a program it is an ordinary call.
    """
    if not (in_dygraph_mode() and is_grad_enabled()):
        return function(*args, **kwargs)
    call, anchor = _Call(function, args, kwargs, preserve_rng_state), layers.zeros([1], "float32")
    anchor.stop_gradient = False  # puts the step on the tape, whatever the arguments are
    return _Recompute.apply(call, anchor, *call.tensors)


def recompute_sequential(
    ctx: Mapping[str, int], functions: Iterable[Callable[..., object]], *args: object, **kwargs: object
) -> object:
    """Runs the functions in turn, in `ctx["segments"]` parts of which all but the last are recomputed."""
    steps, segments = list(functions), ctx.get("segments", 1)
    if not 0 < segments <= len(steps):
        raise ArgumentError(f"segments must be from 1 to {len(steps)}, but got {segments}")
    size, keeps_random = len(steps) // segments, bool(ctx.get("preserve_rng_state", True))
    for start in range(0, size * (segments - 1), size):
        part = functools.partial(_in_turn, steps[start : start + size])
        args, kwargs = (recompute(part, *args, preserve_rng_state=keeps_random, use_reentrant=True, **kwargs),), {}
    return _in_turn(steps[size * (segments - 1) :], *args, **kwargs)


def _in_turn(steps: Sequence[Callable[..., object]], *args: object, **kwargs: object) -> object:
    return functools.reduce(lambda result, step: step(result), steps[1:], steps[0](*args, **kwargs))
