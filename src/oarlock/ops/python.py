"""Calling a user's Python function from a program, which knows it by its place in `FUNCTIONS`."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import torch
from torch import Tensor

from oarlock.errors import RunError
from oarlock.ir.attributes import AttrType
from oarlock.ir.schema import Instance
from oarlock.ir.types import LoD
from oarlock.ops.define import gradient, op

Held = tuple[Tensor, LoD]
Strings = Annotated[Sequence[str], AttrType.STRINGS]

FUNCTIONS: list[Callable[[Sequence[Held]], list[Held | None]]] = []


def _results(function_id: int, arguments: Sequence[Held]) -> list[Held | None]:
    if not 0 <= function_id < len(FUNCTIONS):
        raise RunError(
            f"py_func calls function number {function_id}, which this process has not registered",
            "A saved program does not hold its Python functions; build the network again before loading it.",
        )
    return FUNCTIONS[function_id](arguments)


@op("py_func: X*? X.lod* Op.instance~ -> Out* Out.lod*", None, random=True, effect=True)
def py_func(
    xs: list[Tensor] | None,
    lods: list[LoD],
    instance: Instance,
    *,
    forward_callable_id: int = 0,
    backward_callable_id: int = -1,
    backward_skip_vars: Strings = (),
    device: torch.device,
) -> tuple[list[Tensor], list[LoD]]:
    results = _results(forward_callable_id, list(zip(xs or (), lods or ())))
    given, count = [each for each in results if each], len(instance.names.get("Out", ()))
    if len(given) != count or (count and len(results) != count):
        raise RunError(f"py_func has {count} variables in out, but its function returned {len(given)} values")
    return [tensor.to(device) for tensor, _ in given], [lod for _, lod in given]


@gradient("py_func", last=True)
def py_func_grad(
    xs: list[Tensor],
    lods: list[LoD],
    instance: Instance,
    out: list[Tensor],
    out_lod: list[LoD],
    d_out: list[Tensor],
    *,
    backward_callable_id: int,
    backward_skip_vars: Strings,
) -> Any:
    """The function gets the inputs and outputs that are not skipped, and then the outputs' gradients."""
    if backward_callable_id < 0:
        return list(map(torch.zeros_like, xs))
    forward = zip([*instance.names["X"], *instance.names["Out"]], [*xs, *out], [*lods, *out_lod])
    arguments = [(tensor, lod) for name, tensor, lod in forward if name not in backward_skip_vars]
    results = _results(backward_callable_id, [*arguments, *((each, ()) for each in d_out)])
    if len(results) != len(xs):
        raise RunError(f"py_func has {len(xs)} inputs, but backward_func returned {len(results)} gradients")
    for name, x, result in zip(instance.names["X"], xs, results):
        if result and x.is_floating_point() and result[0].numel() != x.numel():
            shapes = f"{list(result[0].shape)} for '{name}', which has {list(x.shape)}"
            raise RunError(f"py_func's backward_func returned a gradient of shape {shapes}")
    return [
        result[0].to(x).reshape(x.shape) if result and x.is_floating_point() else torch.zeros_like(x)
        for x, result in zip(xs, results)
    ]
