"""A step of the tape whose forward and backward functions the user wrote, which Paddle calls a PyLayer."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from torch import Tensor

from oarlock.eager import hooks, watch
from oarlock.eager.operands import edge_of, tensors_in
from oarlock.eager.tape import Edge, Gradients, Step, Track, next_serial
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import LoD
from oarlock.kernels.rows import dense


class _Saved(NamedTuple):
    """A tensor as it was when `forward` ended. A result names no step, since its step holds it."""

    data: object
    lod: LoD
    track: Track
    origin: Step | None
    is_result: bool


def _frozen(given: object, step: Step, results: Mapping[int, VarBase]) -> object:
    if type(given) is list:
        return [_frozen(each, step, results) for each in given]
    if not isinstance(given, VarBase) or (given.mutable and hooks.packing is None):
        return given
    tensor = results.get(id(given), given)
    is_result = tensor.origin is step
    return _Saved(hooks.packed(tensor._data), tensor.lod, tensor.track, None if is_result else tensor.origin, is_result)


class PyLayerContext:
    """Carries tensors, and any attributes that are set on it, from `forward` to `backward`."""

    container: Sequence[object] = ()
    not_inplace_tensors: Sequence[object] = ()
    non_differentiable: Sequence[object] = ()
    materialize_grads = True
    _step: "weakref.ref[FunctionStep] | None" = None

    def save_for_backward(self, *tensors: object) -> None:
        self.container = tensors

    def saved_tensor(self) -> tuple[VarBase, ...]:
        return tuple(map(self._restored, self.container))  # type: ignore[arg-type]

    def mark_not_inplace(self, *args: VarBase) -> None:
        """Names the inputs that `forward` returns unchanged, so that their other uses keep their own gradients."""
        self.not_inplace_tensors = args

    def mark_non_differentiable(self, *args: VarBase) -> None:
        """Names the results that have no gradient."""
        self.non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` gets zeros for a result that has no gradient, or None."""
        self.materialize_grads = value

    def _freeze(self, step: "FunctionStep", results: Mapping[int, VarBase]) -> None:
        """Keeps the saved tensors as they now are. `results` gives the caller's tensor for each of `forward`'s."""
        self.container, self._step = [_frozen(each, step, results) for each in self.container], weakref.ref(step)
        self.not_inplace_tensors = self.non_differentiable = ()
        vars(self).update({name: results[id(each)] for name, each in vars(self).items() if id(each) in results})

    def _restored(self, saved: object) -> object:
        if type(saved) is list:
            return list(map(self._restored, saved))
        if not isinstance(saved, _Saved):
            return saved
        tensor = VarBase(hooks.unpacked(saved.data), lod=saved.lod)
        tensor.track, tensor.origin = saved.track, self._step() if saved.is_result and self._step else saved.origin
        return tensor


def _outline(tensor: VarBase) -> Tensor:
    """Its shape, dtype and device, without its memory."""
    data = dense(tensor._data)
    return data.new_zeros(()).expand(data.shape)


class FunctionStep(Step):
    __slots__ = ("__weakref__", "_backward", "_context", "_inputs", "_name", "_results")

    def __init__(
        self, name: str, backward: Callable[..., object], context: PyLayerContext, inputs: Sequence[VarBase]
    ) -> None:
        self._name, self._backward, self._context = name, backward, context
        self._inputs = [None if each._data is None else _outline(each) for each in inputs]
        self._results: list[Tensor | list[Tensor]] = []  # an outline for each argument of `backward`
        self.sources = [None if each._data is None else edge_of(each) for each in inputs]
        self.tracks = []

    def spend(self) -> None:
        super().spend()
        self._context = PyLayerContext()

    def gradients(self, incoming: Gradients, wanted: list[bool]) -> Gradients:
        with hooks.off_tape():
            found = self.differentiate([None if each is None else VarBase(dense(each)) for each in incoming], wanted)
        return [None if each is None else hooks.own_data(each) for each in found]

    def differentiate(self, incoming: Sequence[VarBase | None], wanted: list[bool]) -> list[VarBase | None]:
        remaining = iter(incoming)

        def argument(like: Tensor) -> VarBase | None:
            gradient = next(remaining)
            if gradient is None and self._context.materialize_grads:
                return VarBase(like.new_zeros(like.shape))
            return gradient

        arguments = [list(map(argument, each)) if isinstance(each, list) else argument(each) for each in self._results]
        found = _flattened(self._backward(self._context, *arguments))
        if len(found) > len(wanted) or any(wanted[len(found) :]):
            raise ArgumentError(
                f"{self._name}.backward returned {len(found)} gradients, but forward got {len(wanted)} tensors",
                "Return one for each tensor in order, and None for a tensor that needs none.",
            )
        return [
            hooks.as_gradient(each, like, f"{self._name}.backward")
            if is_wanted and each is not None and like is not None
            else None
            for each, like, is_wanted in zip(found + [None] * len(wanted), self._inputs, wanted)
        ]

    def adopt(self, returned: Sequence[object], earlier: Mapping[int, Edge | None]) -> list[object]:
        """Joins what `forward` returned to the tape. `earlier` has the edge that each input had before the call."""
        context, made = self._context, {}
        constant, unchanged = set(map(id, context.non_differentiable)), set(map(id, context.not_inplace_tensors))
        in_place = []

        def joined(given: object) -> object:
            if not isinstance(given, VarBase):
                return given
            result = VarBase(hooks.own_data(given), lod=given.lod)
            self.tracks.append(result.track)
            data = dense(result._data)
            if id(given) not in constant and (data.is_floating_point() or data.is_complex()):
                result.track.stop, result.origin = False, self
            if id(given) not in earlier:
                made[id(given)] = result
            elif (edge := earlier[id(given)]) and edge[1] and id(given) not in unchanged:
                unchanged.add(id(given))
                in_place.append((given, result))
                return given
            return result

        results: list[object] = []
        for each in returned:
            if isinstance(each, VarBase):
                self._results.append(_outline(each))
            elif isinstance(each, (list, tuple)) and (tensors := tensors_in(each)):
                self._results.append(list(map(_outline, tensors)))
                each = (list if isinstance(each, list) else tuple)(map(joined, each))
            results.append(joined(each))
        self.serial = next_serial()
        context._freeze(self, made)
        for given, result in in_place:
            given.track, given.origin = result.track, result.origin
        return results


def _flattened(given: object) -> list[object]:
    return [leaf for each in given for leaf in _flattened(each)] if isinstance(given, (list, tuple)) else [given]


def apply(
    name: str,
    forward: Callable[..., object],
    backward: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    """Runs `forward` off the tape, and puts on it one step that calls `backward`."""
    context = PyLayerContext()
    inputs = [tensor for given in (*args, *kwargs.values()) for tensor in tensors_in(given)]
    step = FunctionStep(name, backward, context, inputs) if current_builder().training else None
    if step is None or not any(step.sources):
        with hooks.off_tape():
            return forward(context, *args, **kwargs)
    watch.interrupt(f"applies {name}, which has its own backward function")
    with hooks.off_tape():
        returned = forward(context, *args, **kwargs)
    several = returned if isinstance(returned, (list, tuple)) else [returned]
    results = step.adopt(several, dict(zip(map(id, inputs), step.sources)))
    if not step.tracks:
        raise ArgumentError(f"{name}.forward must return at least one tensor")
    if several is not returned:
        return results[0]
    return results if isinstance(returned, list) else tuple(results)
