"""The gradients of some tensors for some others, as tensors that can be differentiated again."""

from collections.abc import Callable, Collection, Iterable, Sequence

import torch
from torch import Tensor

from oarlock.eager import watch
from oarlock.eager.call_plan import plan_for
from oarlock.eager.function import FunctionStep
from oarlock.eager.operands import edge_of
from oarlock.eager.steps import OpStep
from oarlock.eager.tape import Edge, Step, Track, flow, spent_error
from oarlock.eager.tensor import VarBase
from oarlock.eager.tracer import Tracer
from oarlock.ir.dispatch import call


def gradients(
    tracer: Tracer,
    outputs: Sequence[VarBase],
    seeds: Sequence[VarBase | None],
    inputs: Sequence[VarBase],
    blocked: Collection[VarBase],
    retain: bool,
    on_tape: bool,
) -> list[VarBase | None]:
    """None for an input that the outputs do not depend on. No tensor's own gradient changes.

    As in Paddle, the hooks of computed tensors run, and those of leaves do not.
    """
    watch.interrupt("calls grad")
    stopped, found = {each.track for each in blocked}, dict.fromkeys(each.track for each in inputs)

    def open_edge(edge: Edge | None) -> Edge | None:
        if edge is None or edge[0].stop or edge[0] in stopped:
            return None
        return edge[0], edge[1] and edge[1].maker_of(edge[0])

    roots = [open_edge(edge_of(output)) for output in outputs]
    reached = _reached(roots, open_edge)
    useful: set[Step] = set()

    def leading(edge: Edge | None) -> Edge | None:
        edge = open_edge(edge)
        return edge if edge and (edge[0] in found or edge[1] in useful) else None

    for step in sorted(reached, key=lambda step: step.serial):
        if any(map(leading, step.sources)):
            useful.add(step)

    def pull(step: Step, sums: dict[Track, VarBase]) -> Iterable[tuple[Edge | None, VarBase | None]]:
        for track in step.tracks:
            if track.hooks and track in sums:  # it gets a copy, because another gradient may be the same object
                sums[track] = track.hooks.on_tensor(call("assign", {"X": sums[track]}))
        if step not in useful or not isinstance(step, (OpStep, FunctionStep)):
            return ()
        incoming = [sums.get(track) if track in found else sums.pop(track, None) for track in step.tracks]
        sources = list(map(leading, step.sources))
        wanted = [edge is not None for edge in sources]
        if isinstance(step, FunctionStep):
            return zip(sources, step.differentiate(incoming, wanted))
        return zip(sources, _differentiate(tracer, step, incoming, wanted))

    given = [VarBase(torch.ones_like(output._data)) if seed is None else seed for output, seed in zip(outputs, seeds)]
    was_training, tracer.training = tracer.training, on_tape
    try:
        sums = flow(
            [(edge, seed) for edge, seed in zip(map(leading, roots), given) if edge],
            pull,
            lambda _, total, term: call("sum", {"X": [total, term]}),
        )
    finally:
        tracer.training = was_training
    results = [sums.get(each.track) for each in inputs]
    if any(each is None for each in results) and not all(step.tracks for step in reached):
        raise spent_error()
    for step in () if retain else useful:
        step.spend()
    return results


def _reached(roots: Sequence[Edge | None], open_edge: Callable[[Edge | None], Edge | None]) -> set[Step]:
    steps: set[Step] = set()
    edges = list(roots)
    while edges:
        if (edge := edges.pop()) and edge[1] and edge[1] not in steps:
            steps.add(edge[1])
            edges += map(open_edge, edge[1].sources)
    return steps


def _differentiate(
    tracer: Tracer, step: OpStep, incoming: list[VarBase | None], wanted: list[bool]
) -> Sequence[VarBase | None]:
    """Runs the step's gradient as an operator, on tensors that are still joined to the tape."""
    plan, sources, tracks = step.plan, iter(step.sources), iter(step.tracks)
    counts = step.counts or [1] * len(plan.differentiable_inputs)
    edges = {at: [next(sources) for _ in range(count)] for at, count in zip(plan.differentiable_inputs, counts)}
    saved, inputs = dict(zip(plan.gradient.kept, step.saved)), len(plan.definition.inputs)
    for at in (inputs + each for each in plan.differentiable_outputs):
        value = saved.get(at, ...)
        count = len(value) if isinstance(value, (list, tuple)) else value is not None
        edges[at] = [(next(tracks), step) for _ in range(count)]

    def joined(value: object, own: Sequence[Edge | None]) -> object:
        if isinstance(value, (list, tuple)) and own:
            return [joined(each, [edge]) for each, edge in zip(value, own)]
        if type(value) is not Tensor:
            return value
        tensor = VarBase(value)
        if own and own[0]:
            tensor.track, tensor.origin = own[0]
        return tensor

    kept = [joined(value, edges.get(at, ())) for at, value in zip(plan.gradient.kept, step.saved)]
    values, definition = [*kept, *step.saved[len(kept) :]], plan.gradient.definition

    def run(*inputs: object, **keywords: object) -> object:
        results = tracer.run(plan_for(definition), inputs, keywords)
        return results[0] if len(results) == 1 else results

    return step.differentiate(run, values, incoming, wanted, lambda like: VarBase(torch.zeros_like(like._data)))
