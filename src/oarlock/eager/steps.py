"""An operator's step on the tape: what it saves, and how it calls the gradient operator."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch

from oarlock.eager.tape import Edge, Gradients, Step, Track
from oarlock.errors import UnsupportedError, user_site
from oarlock.ir.schema import Kernel, OpDef
from oarlock.kernels.rows import SelectedRows
from oarlock.runtime import probes

if TYPE_CHECKING:
    from oarlock.eager.call_plan import CallPlan

Keywords = Mapping[str, object]  # a kernel's keyword arguments


class GradientPlan:
    """Where the gradient operator's arguments come from.

    Positions count through the forward operator's inputs and then its outputs. A step saves the values at `kept`,
    and after them the shapes of those at `measured`.
    """

    def __init__(self, plan: "CallPlan") -> None:
        forward, results = plan.definition, plan.differentiable_outputs
        if forward.gradient is None:
            raise UnsupportedError(f"{forward.forward and forward.forward.type} has no second derivative")
        self.definition = definition = forward.gradient
        positions = {slot.name: at for at, slot in enumerate((*forward.inputs, *forward.outputs))}
        incoming = [forward.gradient_slot(forward.outputs[at].name) for at in results]
        read = [slot for slot in definition.inputs if slot.name not in incoming]
        # A gradient operator may itself have been given only a shape.
        measured = {slot.name for slot in read if slot.shape_only} - {s.name for s in forward.inputs if s.shape_only}
        self.kept = [positions[slot.name] for slot in read if slot.name not in measured]
        # One of several results may go unused, and then its gradient is zeros like it.
        self.keeps_results = len(incoming) > 1 or any(forward.outputs[at].many for at in results)
        self.kept += [len(forward.inputs) + at for at in results] if self.keeps_results else []
        self.optional = [any(slot.optional and slot.name == name for slot in definition.inputs) for name in incoming]
        self.measured = [positions[slot.name] for slot in read if slot.name in measured]

        order = [*self.kept, *self.measured]
        arguments = [
            f"incoming[{incoming.index(slot.name)}]"
            if slot.name in incoming
            else f"saved[{order.index(positions[slot.name], len(self.kept) if slot.name in measured else 0)}]"
            for slot in definition.inputs
        ]
        keywords = [*(attr.keyword for attr in definition.attrs.values()), *definition.context & {"device"}]
        arguments += [f"{name}=keywords[{name!r}]" for name in keywords]
        arguments += ["wanted=wanted"] * ("wanted" in definition.context)
        source = f"lambda kernel, saved, incoming, keywords, wanted: kernel({', '.join(arguments)})"
        self.call = eval(compile(source, f"{__file__} ({definition.type})", "eval"), {"__name__": __name__})
        self.has_one_result = len(plan.differentiable_inputs) == 1


class OpStep(Step):
    """One operator. `counts` has the number of tensors in each differentiable input, if any slot holds a list."""

    __slots__ = ("counts", "keywords", "plan", "saved")

    def __init__(
        self,
        plan: "CallPlan",
        keywords: Keywords,
        saved: Sequence[object],
        sources: Sequence[Edge | None],
        counts: Sequence[int],
        serial: float,
    ) -> None:
        self.plan, self.keywords, self.saved = plan, keywords, saved
        self.sources, self.counts, self.serial = sources, counts, serial
        self.tracks: list[Track] = []

    def spend(self) -> None:
        self.sources = self.saved = self.tracks = []  # type: ignore[assignment]

    def gradients(self, incoming: Gradients, wanted: list[bool]) -> Gradients:
        definition = self.plan.gradient.definition
        kernel = self._probed(definition, wanted) if probes.active else definition.kernel
        return self.differentiate(kernel, self.saved, incoming, wanted, torch.zeros_like)

    def _probed(self, definition: OpDef, wanted: list[bool]) -> Kernel:
        site = self.keywords.site if isinstance(self.keywords, probes.Located) else user_site()
        return probes.watched(definition, definition.kernel, site, self._wanted_by_slot(wanted))

    def differentiate(
        self,
        kernel: Kernel,
        saved: Sequence[object],
        incoming: Sequence[object],
        wanted: list[bool],
        zeros_like: Callable[..., object],
    ) -> Sequence[Any]:
        """Calls `kernel` as the gradient operator's, and returns one gradient for each source."""
        gradient, counts = self.plan.gradient, self.counts
        if gradient.keeps_results:
            incoming = self._by_slot(incoming, saved, zeros_like)
        wanted = self._wanted_by_slot(wanted) if counts else wanted
        result = gradient.call(kernel, saved, incoming, self.keywords, wanted)
        by_slot = [result] if gradient.has_one_result else result
        if not counts:
            return by_slot
        flat: list[object] = []
        for found, count in zip(by_slot, counts):
            flat += found if isinstance(found, (list, tuple)) and type(found) is not SelectedRows else [found] * count
        return flat

    def _wanted_by_slot(self, wanted: list[bool]) -> list[bool]:
        remaining = iter(wanted)
        return [any(list(itertools.islice(remaining, count))) for count in self.counts] or wanted

    def _by_slot(
        self, incoming: Sequence[object], saved: Sequence[object], zeros_like: Callable[..., object]
    ) -> list[object]:
        gradient, remaining = self.plan.gradient, iter(incoming)

        def filled(result: object, optional: bool) -> object:
            if isinstance(result, (list, tuple)):
                return [filled(each, False) for each in result]
            found = None if result is None else next(remaining)
            return zeros_like(result) if found is None and result is not None and not optional else found

        results = saved[len(gradient.kept) - len(gradient.optional) : len(gradient.kept)]
        return list(map(filled, results, gradient.optional))
