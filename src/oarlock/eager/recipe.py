"""What running an operator eagerly needs, worked out once for each."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from oarlock.eager.tape import Edge, Step, Track
from oarlock.errors import UnsupportedError, user_site
from oarlock.ir.dialect import dialect
from oarlock.ir.dispatch import without_none
from oarlock.ir.known_attributes import refusal
from oarlock.ir.operator import typed_attr
from oarlock.ir.releases import DIFFERING_TYPES, release_attrs
from oarlock.ir.schema import OpDef
from oarlock.runtime import probes

_MOST_REMEMBERED = 512


class Recipe:
    """Positions count through the inputs and then the outputs, which together are an operator's pool."""

    def __init__(self, definition: OpDef) -> None:
        self.definition = definition
        inputs, outputs = definition.inputs, definition.outputs
        names = [slot.name for slot in inputs]
        self.input_names = names
        self.many_inputs = {at for at, slot in enumerate(inputs) if slot.many}
        self.lod_inputs = [(at, names.index(slot.lod_of)) for at, slot in enumerate(inputs) if slot.lod_of in names]
        self.listed = [at for at, slot in enumerate(outputs) if not slot.private]
        self.shares_lod = names.index(definition.lod) if definition.lod else None
        positions = {slot.name: at for at, slot in enumerate(outputs)}
        self.lod_outputs = [(at, positions[slot.lod_of]) for at, slot in enumerate(outputs) if slot.lod_of]
        self.overwritten = [names.index(name) for name in definition.updates.values()]

        has_gradient = definition.derive_gradient is not None or definition.forward is not None
        self.receivers = [at for at, slot in enumerate(inputs) if slot.differentiable and has_gradient]
        self.givers = [at for at, slot in enumerate(outputs) if slot.differentiable]
        self.has_lists = any(inputs[at].many for at in self.receivers) or any(outputs[at].many for at in self.givers)
        self.wanted = {
            on_tape: tuple(on_tape or not slot.private or bool(slot.lod_of) for slot in outputs)
            for on_tape in (False, True)
        }
        self._differs = definition.type in DIFFERING_TYPES
        self._keywords: dict[tuple[Any, ...], dict[str, Any]] = {}

    def keywords(self, attrs: Mapping[str, Any]) -> dict[str, Any] | None:
        """The kernel's attributes, with the values that a program would hold. None if a tensor gives one."""
        key = (self._differs and dialect().release, *attrs, *attrs.values())
        try:
            found = self._keywords.get(key)
        except TypeError:
            key = tuple([tuple(each) if type(each) is list else each for each in key])
            try:
                found = self._keywords.get(key)
            except TypeError:
                return self.converted(attrs) if not _holds_tensors(attrs) else None
        if found is None and not _holds_tensors(attrs):
            if len(self._keywords) >= _MOST_REMEMBERED:
                self._keywords.clear()
            found = self._keywords[key] = self.converted(attrs)
        return found

    def converted(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        definition = self.definition
        attrs = {**release_attrs(dialect().release, definition.type), **without_none(attrs)}
        given = {name: typed_attr(definition.type, name, value)[1] for name, value in attrs.items()}
        if reason := refusal(definition, given):
            raise UnsupportedError(reason)
        return {
            attr.keyword: given[name] if name in given else typed_attr(definition.type, name, attr.default)[1]
            for name, attr in definition.attrs.items()
        }

    @functools.cached_property
    def backward(self) -> "Backward":
        return Backward(self)


recipe_for = functools.cache(Recipe)


def _holds_tensors(attrs: Mapping[str, Any]) -> bool:
    items = (item for value in attrs.values() for item in (value if isinstance(value, (list, tuple)) else [value]))
    return any(hasattr(item, "stop_gradient") for item in items)


class Backward:
    """A step saves the `kept` values of its pool, then the shapes of the `measured` ones."""

    def __init__(self, recipe: Recipe) -> None:
        forward = recipe.definition
        if forward.gradient is None:
            raise UnsupportedError(f"{forward.forward and forward.forward.type} has no second derivative")
        self.definition = definition = forward.gradient
        pool = {slot.name: at for at, slot in enumerate((*forward.inputs, *forward.outputs))}
        given = [forward.gradient_slot(forward.outputs[at].name) for at in recipe.givers]
        read = [slot for slot in definition.inputs if slot.name not in given]
        # A gradient operator may itself have been given only a shape.
        measured = {slot.name for slot in read if slot.shape_only} - {s.name for s in forward.inputs if s.shape_only}
        self.kept = [pool[slot.name] for slot in read if slot.name not in measured]
        # One of several results may go unused, and then its gradient is zeros like it.
        self.spare = len(given) > 1 or any(forward.outputs[at].many for at in recipe.givers)
        self.kept += [len(forward.inputs) + at for at in recipe.givers] if self.spare else []
        self.optional = [any(slot.optional and slot.name == name for slot in definition.inputs) for name in given]
        self.measured = [pool[slot.name] for slot in read if slot.name in measured]

        order = [*self.kept, *self.measured, *given]
        self.arguments = [
            order.index(pool.get(slot.name, slot.name), len(self.kept) if slot.name in measured else 0)
            for slot in definition.inputs
        ]
        self.keywords = [attr.keyword for attr in definition.attrs.values()]

    def saved(self, pool: Sequence[Any]) -> list[Any]:
        saved = [pool[at] for at in self.kept]
        for at in self.measured:
            value = pool[at]
            saved.append([each.shape for each in value] if type(value) is list else getattr(value, "shape", None))
        return saved


class OpStep(Step):
    """One operator. `counts` has the number of tensors in each differentiable input, if any is a list."""

    __slots__ = ("counts", "keywords", "recipe", "saved")

    def __init__(
        self,
        recipe: Recipe,
        keywords: Mapping[str, Any],
        saved: list[Any],
        sources: Sequence[Edge | None],
        counts: Sequence[int],
        serial: float,
    ) -> None:
        self.recipe, self.keywords, self.saved = recipe, keywords, saved
        self.sources, self.counts, self.serial = sources, counts, serial
        self.tracks: list[Track] = []

    def spend(self) -> None:
        self.sources = self.tracks = self.saved = []

    def gradients(self, incoming: list[Any], wanted: list[bool]) -> Sequence[Any]:
        definition, arguments, keywords = self.call(self.saved, incoming, wanted, torch.zeros_like)
        kernel = self._watched(definition, wanted) if probes.active else definition.kernel
        return self.by_source(kernel(*arguments, **keywords))

    def _watched(self, definition: OpDef, wanted: list[bool]) -> Any:
        site = self.keywords.site if isinstance(self.keywords, probes.Located) else user_site()
        by_slot = list(map(any, _grouped(wanted, self.counts))) if self.counts else wanted
        return probes.watched(definition, definition.kernel, site, by_slot)

    def call(
        self, saved: list[Any], incoming: list[Any], wanted: list[bool], zeros_like: Any
    ) -> tuple[OpDef, list[Any], dict[str, Any]]:
        """The gradient operator with its arguments."""
        backward = self.recipe.backward
        if backward.spare:
            incoming = self._by_slot(incoming, saved, zeros_like)
        values, definition = saved + incoming, backward.definition
        keywords = {name: self.keywords[name] for name in backward.keywords}
        if definition.context:
            if "wanted" in definition.context:
                keywords["wanted"] = list(map(any, _grouped(wanted, self.counts))) if self.counts else wanted
            if "device" in definition.context:
                keywords["device"] = self.keywords["device"]
        return definition, [values[at] for at in backward.arguments], keywords

    def _by_slot(self, incoming: list[Any], saved: list[Any], zeros_like: Any) -> list[Any]:
        backward, remaining = self.recipe.backward, iter(incoming)

        def filled(result: Any, optional: bool) -> Any:
            if isinstance(result, (list, tuple)):
                return [filled(each, False) for each in result]
            gradient = None if result is None else next(remaining)
            return zeros_like(result) if gradient is None and result is not None and not optional else gradient

        results = saved[len(backward.kept) - len(self.recipe.givers) : len(backward.kept)]
        return list(map(filled, results, backward.optional))

    def by_source(self, result: Any) -> Sequence[Any]:
        by_slot = [result] if len(self.recipe.receivers) == 1 else result
        if not self.counts:
            return by_slot
        return [
            each
            for found, count in zip(by_slot, self.counts)
            for each in (found if isinstance(found, (list, tuple)) and not hasattr(found, "rows") else [found] * count)
        ]


def _grouped(items: Sequence[Any], counts: Sequence[int]) -> list[list[Any]]:
    remaining = iter(items)
    return [list(itertools.islice(remaining, count)) for count in counts]
