"""The builder of dygraph mode: it runs each call at once, and notes on the tape what its gradient will need."""

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.autocast import cast_inputs
from oarlock.eager.block import EagerBlock
from oarlock.eager.recipe import OpStep, Recipe, recipe_for
from oarlock.eager.tape import Edge, next_serial
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.eager.views import VIEW_OPERATORS
from oarlock.errors import ArgumentError, ArgumentTypeError, NotFiniteError, OarlockError, UnsupportedError
from oarlock.ir import precision, schema
from oarlock.ir.attributes import ELEMENT_TYPES
from oarlock.ir.dialect import dialect
from oarlock.ir.program import Program
from oarlock.ir.schema import OpDef
from oarlock.kernels.layout import channels_last
from oarlock.kernels.process import prepare_process
from oarlock.kernels.rows import SelectedRows, dense
from oarlock.kernels.tensors import borrow, unshared
from oarlock.runtime import probes
from oarlock.runtime.failure import MOST_INPUTS, cause_of


class Tracer:
    """While `training` is off nothing goes on the tape, and in 1.x dropout is as in testing."""

    is_eager = True
    evaluating = False  # 2.x's `eval`: dropout is as in testing, but the tape stays on

    def __init__(self, device: str = "cpu") -> None:
        prepare_process()
        self.device = torch.device(device)
        self._is_elsewhere = self.device.type != "cpu"
        self.training = True
        self.program = Program()
        self.program.blocks = [EagerBlock(self.program, self)]
        self._parameters: weakref.WeakValueDictionary[int, ParamBase] = weakref.WeakValueDictionary()

    def remember(self, parameter: ParamBase) -> None:
        self._parameters[next_serial()] = parameter

    def all_parameters(self) -> list[ParamBase]:
        """Those made in this guard that are still in use, oldest first."""
        return list(self._parameters.values())

    def tensor(self, array: np.ndarray, borrowing: bool = False) -> VarBase:
        try:
            tensor = VarBase(borrow(array if borrowing else np.array(array, order="C")))
        except TypeError as error:
            raise ArgumentTypeError(str(error)) from None
        if self._is_elsewhere:
            tensor._data = tensor._data.to(self.device)
        if watch.recording:
            watch.recording.constant(tensor)
        return tensor

    def _from_file(self, array: np.ndarray) -> VarBase:
        """Takes over an array as a file holds it, where uint16 stands for bfloat16."""
        if array.dtype != np.uint16:
            return self.tensor(array, borrowing=True)
        tensor = self.tensor(array.view(np.int16), borrowing=True)
        tensor._data = tensor._data.view(torch.bfloat16)
        return tensor

    def moved(self, tensor: VarBase) -> VarBase:
        """The tensor on this tracer's device. A copy from another device has no gradient."""
        if tensor._data.device == self.device:
            return tensor
        return VarBase(tensor.values().to(self.device), tensor.stop_gradient, tensor.lod)

    def imported(self, other: Any) -> VarBase:
        """Shares the memory of another library's tensor, through DLPack."""
        watch.interrupt("reads another library's tensor")
        return VarBase(torch.atleast_1d(torch.from_dlpack(other)).to(self.device))

    def trace_op(
        self, type: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], attrs: Any, stop_gradient: bool = False
    ) -> None:
        """Runs an operator as `append_op` spells it."""
        definition, was_training = schema.lookup(type), self.training
        known = {*recipe_for(definition).input_names, *definition.attr_slots}
        if unknown := [slot for slot, given in inputs.items() if slot not in known and _listed(given)]:
            raise UnsupportedError(f"{type} does not support the input {unknown[0]}")
        attrs = dict(attrs)
        if not was_training and dialect().eval_sets_is_test and "is_test" in definition.attrs:
            attrs["is_test"] = not attrs.pop("trainable_statistics", False)
        self.training = was_training and not stop_gradient
        try:
            self.build(definition, inputs, attrs, outputs)
        finally:
            self.training = was_training

    def build(
        self,
        definition: OpDef,
        inputs: Mapping[str, Any],
        attrs: Mapping[str, Any],
        out: Mapping[str, Any] | None = None,
        *_: Any,
    ) -> list[Any]:
        instance = _instance({**inputs, **(out or {})}) if definition.effect else None
        if precision.active:
            inputs = cast_inputs(self, definition, inputs, precision.active)
        recipe = recipe_for(definition)
        given = list(map(inputs.get, recipe.input_names))
        for at, each in enumerate(given):
            if not isinstance(each, VarBase) or each._data is None or at in recipe.many_inputs:
                given[at] = self._checked(definition, definition.inputs[at], each)
        for at, owner in recipe.lod_inputs:
            each = given[owner]
            given[at] = [item.lod for item in each] if type(each) is list else () if each is None else each.lod
        if instance:
            given[recipe.input_names.index(schema.INSTANCE)] = instance

        keywords = recipe.keywords(attrs)
        if keywords is None or (definition.tensor_attrs and any(_listed(inputs.get(s)) for s in definition.attr_slots)):
            keywords = computed_keywords(recipe, inputs, attrs)
        results = self.run(recipe, given, keywords)
        if watch.recording:
            watch.recording.operator(recipe, given, inputs, attrs, results)
        if definition.type in VIEW_OPERATORS and dialect().has_views:
            given[0]._share_with(results[0])
        if out:
            for at in recipe.listed:
                slot = definition.outputs[at]
                if (targets := out.get(slot.name)) is not None:
                    pairs = zip(_listed(targets), _listed(results[at]))
                    written = [overwrite(target, result, definition.view) for target, result in pairs]
                    results[at] = written if slot.many else next(iter(written), results[at])
        return results if len(results) == len(recipe.listed) else [results[at] for at in recipe.listed]

    def _checked(self, definition: OpDef, slot: schema.Slot, given: Any) -> Any:
        if given is None and (slot.optional or slot.private):
            return None
        tensors = [self.tensor(each) if isinstance(each, np.ndarray) else each for each in _listed(given)]
        for each in tensors:
            if not isinstance(each, VarBase):
                kind = "a Variable of a static program" if hasattr(each, "block") else type(each).__name__
                raise ArgumentTypeError(f"{definition.type}: {slot.name} must be a tensor, but got {kind}")
            if each._data is None:
                raise ArgumentError(f"{definition.type}: its input '{each.name}' has no value yet")
        if not (tensors or slot.optional or slot.private):
            raise ArgumentError(f"{definition.type}: input {slot.name} is missing")
        if len(tensors) > 1 and not slot.many:
            raise ArgumentError(f"{definition.type}: input {slot.name} takes one tensor, but got {len(tensors)}")
        return (tensors if slot.many else tensors[0]) if tensors else None

    def run(self, recipe: Recipe, given: list[Any], keywords: Mapping[str, Any]) -> list[Any]:
        """Takes and gives a value for each slot. Anything but a VarBase, or a list of them, passes as it is."""
        definition = recipe.definition
        for at in recipe.overwritten:
            _make_mutable(given[at])
        if definition.layout == "prefers":
            given = _in_channels_last(given, keywords)
        pool = [each._data if isinstance(each, VarBase) else _data_of(each) for each in given]
        sources, counts = _sources(recipe, given) if self.training else ([], ())

        kernel = definition.kernel
        if SelectedRows in map(type, pool) or (recipe.has_lists and _lists_rows(pool)):
            kernel, pool = (definition.on_rows.kernel, pool) if definition.on_rows else (kernel, _densified(pool))
        if definition.context:
            context = {"device": self.device, "wanted": recipe.wanted[bool(sources)]}
            keywords = {**{name: context[name] for name in definition.context}, **keywords}
        if probes.active:
            keywords = probes.Located(keywords)
            kernel = probes.watched(definition, kernel, keywords.site)
        try:
            made = kernel(*pool, **keywords)
        except Exception as error:
            if definition.effect or isinstance(error, NotFiniteError):
                raise
            raise _explained(error, definition, given, keywords) from None
        made = [made] if len(definition.outputs) == 1 else list(made)
        if definition.view:
            _unshared(recipe, made, given)

        step = None
        if sources:
            step = OpStep(recipe, keywords, recipe.backward.saved(pool + made), sources, counts, next_serial())
        return _wrapped(recipe, given, made, step)


def _listed(given: Any) -> Sequence[Any]:
    return () if given is None else given if isinstance(given, (list, tuple)) else (given,)


def _instance(slots: Mapping[str, Any]) -> schema.Instance:
    return schema.Instance({slot: [getattr(t, "name", "") for t in _listed(given)] for slot, given in slots.items()})


def _data_of(given: Any) -> Any:
    return [each._data if isinstance(each, VarBase) else each for each in given] if type(given) is list else given


def _lists_rows(pool: list[Any]) -> bool:
    return any(type(each) is list and SelectedRows in map(type, each) for each in pool)


def _densified(pool: list[Any]) -> list[Any]:
    return [list(map(dense, each)) if type(each) is list else dense(each) for each in pool]


def _make_mutable(tensor: VarBase) -> None:
    watch.interrupt("updates a parameter")
    precision.rounded.clear()
    if not tensor.mutable:
        tensor._data, tensor.mutable = tensor._data.clone(), True


def _in_channels_last(given: list[Any], keywords: Mapping[str, Any]) -> list[Any]:
    """The layout that oneDNN's convolutions need no copy for. A filter stays in it."""
    image, weight, *others = given
    if weight.mutable:
        weight._data = channels_last(weight._data)
    if keywords["data_format"] != "NHWC" and (converted := channels_last(image._data)) is not image._data:
        twin = VarBase(converted, lod=image.lod)
        twin.track, twin.origin = image.track, image.origin
        return [twin, weight, *others]
    return given


def edge_of(tensor: Any) -> Edge | None:
    if isinstance(tensor, VarBase) and not tensor.track.stop and tensor._data.is_floating_point():
        return tensor.track, tensor.origin
    return None


def _sources(recipe: Recipe, given: list[Any]) -> tuple[list[Edge | None], Sequence[int]]:
    if recipe.has_lists:
        groups = [each if type(each) is list else [each] for each in map(given.__getitem__, recipe.receivers)]
        sources, counts = [edge_of(each) for group in groups for each in group], list(map(len, groups))
    else:
        sources, counts = [edge_of(given[at]) for at in recipe.receivers], []
    return (sources, counts) if any(sources) else ([], ())


def _unshared(recipe: Recipe, made: list[Any], given: list[Any]) -> None:
    for owner in [item._data for each in given for item in _listed(each) if isinstance(item, VarBase) and item.mutable]:
        for at in recipe.listed:
            many = recipe.definition.outputs[at].many and made[at] is not None
            made[at] = [unshared(each, owner) for each in made[at]] if many else unshared(made[at], owner)


def _wrapped(recipe: Recipe, given: list[Any], made: list[Any], step: OpStep | None) -> list[Any]:
    sharing = None if recipe.shares_lod is None else given[recipe.shares_lod]
    lod = () if sharing is None else (sharing[0] if type(sharing) is list else sharing).lod
    results, outputs = list(made), recipe.definition.outputs
    for at in recipe.listed:
        if (data := made[at]) is not None:
            maker = step if outputs[at].differentiable else None
            results[at] = [_wrap(each, lod, maker) for each in data] if outputs[at].many else _wrap(data, lod, maker)
    for at, owner in recipe.lod_outputs:
        for tensor, own in zip(results[owner], made[at]) if outputs[at].many else [(results[owner], made[at])]:
            if tensor is not None:
                tensor.lod = own
    return results


def _wrap(data: Any, lod: Any, maker: OpStep | None) -> VarBase | None:
    if data is None:
        return None
    tensor = VarBase(data, True, lod)
    if maker:
        maker.tracks.append(tensor.track)
        if type(data) is Tensor and data.is_floating_point():
            tensor.track.stop, tensor.origin = False, maker
    return tensor


def overwrite(target: Any, result: VarBase | None, is_view: bool) -> Any:
    """A tensor that is overwritten becomes the result. A parameter takes the values alone."""
    if not isinstance(target, VarBase):
        raise ArgumentTypeError(f"an output must be a tensor, but got {type(target).__name__}")
    if result is not None:
        if watch.recording:
            watch.recording.overwrite(target, result)
        if not target.mutable:
            stays_stopped = target._data is None and target.track.stop
            if target._data is not None and target.origin is result.origin is None and dialect().has_tensor_methods:
                result.track.stop, result.track.gradient = target.track.stop, target.track.gradient  # still a leaf
            target.track, target.origin = result.track, result.origin
            target._store(result._data)
            target.track.stop |= stays_stopped
            target._earlier_track = None
        elif target._data is result._data:  # the kernel updated it in place
            target._store(result._data)
        else:
            target._store(result._data.clone() if is_view else result._data)
        target.lod = result.lod
    return target


def computed_keywords(recipe: Recipe, inputs: Mapping[str, Any], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """With the values of the attributes that tensors give, which are not rounded."""

    def numbers(given: Any) -> list[Any]:
        return given._data.reshape(-1).tolist() if isinstance(given, VarBase) else [given]

    definition, computed = recipe.definition, {}
    for name, (whole, each) in definition.tensor_attrs.items():
        for given in (inputs.get(each or ""), inputs.get(whole or ""), attrs.get(name)):
            if any(isinstance(item, VarBase) for item in _listed(given)):
                values = tuple(number for item in _listed(given) for number in numbers(item))
                computed[name] = values if definition.attrs[name].type in ELEMENT_TYPES else values[0]
                break
    keywords = recipe.converted({name: value for name, value in attrs.items() if name not in computed})
    return keywords | {definition.attrs[name].keyword: value for name, value in computed.items()}


def _explained(error: Exception, definition: OpDef, given: list[Any], keywords: Mapping[str, Any]) -> OarlockError:
    tensors = {
        slot.name: [item for item in _listed(each) if isinstance(item, VarBase)]
        for slot, each in zip(definition.inputs, given)
    }
    specs = {slot: [tensor.spec for tensor in found] for slot, found in tensors.items() if found}
    attrs = {name: keywords[attr.keyword] for name, attr in definition.attrs.items()}
    listed = [f"{slot}: {spec}" for slot, found in specs.items() for spec in found]
    return ArgumentError(f"{definition.type}: {cause_of(error, definition, specs, attrs)}", *listed[:MOST_INPUTS])
