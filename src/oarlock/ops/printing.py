"""Printing a tensor, or its gradient, in the layout of 1.x or of 2.x."""

import time
from typing import Any

import torch
from torch import Tensor

from oarlock.ir.schema import GRAD, Instance
from oarlock.ir.types import LoD
from oarlock.kernels.ragged import shown_lod
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import same

# Paddle shows C++'s names: 1.x the mangled one, and 2.x the plain one.
_TYPE_NAMES = {
    torch.float32: ("f", "float"),
    torch.float64: ("d", "double"),
    torch.int32: ("i", "int"),
    torch.int64: ("l", "long"),
    torch.bool: ("b", "bool"),
}


def _tabbed(x: Tensor, name: str, lod: LoD, numbers: list[str], message: str, shown: set[str]) -> list[str]:
    def each(items: Any) -> str:
        return "".join(f"{item}," for item in items)

    place = "CPUPlace" if x.is_cpu else f"CUDAPlace({x.device.index})"
    fields = {
        "name": f"Tensor[{name}]",
        "shape": f"\tshape: [{each(x.shape)}]",
        "type": f"\tdtype: {_type_name(x, 0)}",
        "lod": "\tLoD: [" + "".join(f"[ {each(level)} ]" for level in lod) + "]" if lod else "",
    }
    chosen = [line for field, line in fields.items() if field in shown and line]
    return [f"{int(time.time())}\t{message}\tThe place is:{place}", *chosen, f"\tdata: {each(numbers)}"]


def _listed(x: Tensor, name: str, lod: LoD, numbers: list[str], message: str, shown: set[str]) -> list[str]:
    levels = "".join("{" + ", ".join(map(str, level)) + "}" for level in lod)
    fields = {
        "name": f"Variable: {name}",
        "message": f"  - message: {message}" if message else "",
        "lod": f"  - lod: {{{levels}}}",
        "place": f"  - place: Place({'cpu' if x.is_cpu else f'gpu:{x.device.index}'})",
        "shape": f"  - shape: {list(x.shape)}",
        "layout": "  - layout: NCHW",
        "type": f"  - dtype: {_type_name(x, 1)}",
    }
    chosen = [line for field, line in fields.items() if field in {*shown, "message", "place"} and line]
    return [*chosen, f"  - data: [{' '.join(numbers)}]"]


def _type_name(x: Tensor, style: int) -> str:
    return _TYPE_NAMES[x.dtype][style] if x.dtype in _TYPE_NAMES else str(x.dtype).removeprefix("torch.")


@op("print: In In.lod Op.instance~ -> Out", same, lod="In", view=True, effect=True)
def show(
    x: Tensor,
    lod: LoD,
    instance: Instance,
    *,
    first_n: int = -1,
    message: str = "",
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "BOTH",
    is_forward: bool = True,
    as_list: bool = False,
) -> Tensor:
    """Paddle's own gradient of this is the same operator, without `is_forward`."""
    phase = "FORWARD" if is_forward else "BACKWARD"
    instance.counts[phase] += 1
    if print_phase in (phase, "BOTH") and not 0 < first_n < instance.counts[phase]:
        switches = print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_layout, print_tensor_lod
        shown = {field for field, on in zip(("name", "type", "shape", "layout", "lod"), switches) if on}
        values = x.reshape(-1)[: summarize if summarize >= 0 else None].tolist()
        numbers = [format(value, "g" if x.is_floating_point() else "d") for value in values]
        layout = _listed if as_list else _tabbed
        print(*layout(x, instance.names["In"][0], shown_lod(x, lod), numbers, message, shown), sep="\n", flush=True)
    return x


@gradient("print", view=True)
def show_grad(lod: LoD, instance: Instance, d_out: Tensor, **attrs: Any) -> Tensor:
    name = (instance.names.get("Out") or instance.names["In"])[0] + GRAD
    attrs["is_forward"] = False
    return show(d_out, lod, Instance({"In": [name]}, counts=instance.counts), **attrs)
