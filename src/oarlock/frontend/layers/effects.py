"""Layers with side effects. They run even if nothing reads their results."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.bodies import require_callable
from oarlock.frontend.layers.common import apply, choice
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.dispatch import current_builder
from oarlock.ir.variable import Variable
from oarlock.ops.control.effects import FUNCTIONS
from oarlock.runtime.python_functions import PythonFunction

__all__ = ["Assert", "Print", "py_func"]

_Outputs = TypeVar("_Outputs", bound=OneOrMany[Variable] | None)


def Assert(
    cond: Variable, data: Sequence[Variable] | None = None, summarize: int = 20, name: str | None = None
) -> None:
    """Stops the run if `cond` is false. The error shows the first `summarize` elements of each of `data`."""
    LayerHelper("assert", name=name).append_op(
        "assert", {"Cond": cond, "Data": list(data or ())}, {}, {"summarize": summarize}
    )


def Print(
    input: Variable,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
    print_tensor_layout: bool = True,
) -> Variable:
    """Prints a tensor when the program runs, and returns a copy of it.

    It prints the first `summarize` elements, or all for -1. The gradient of the returned copy is printed too.

    Differs: `first_n` counts over all the runs with the same feeds and fetches. Paddle starts again at each run,
    unless `use_program_cache` is on.
    """
    attrs = {
        "first_n": first_n,
        "message": message or "",
        "summarize": summarize,
        "print_tensor_name": print_tensor_name,
        "print_tensor_type": print_tensor_type,
        "print_tensor_shape": print_tensor_shape,
        "print_tensor_layout": print_tensor_layout,
        "print_tensor_lod": print_tensor_lod,
        "print_phase": choice("print_phase", str(print_phase).lower(), "forward", "backward", "both").upper(),
    }
    return apply("print", {"In": input}, attrs, layer=f"print_{getattr(input, 'name', '')}")


def py_func(
    func: Callable[..., object],
    x: OneOrMany[Variable] | None,
    out: _Outputs,
    backward_func: Callable[..., object] | None = None,
    skip_vars_in_backward_input: OneOrMany[Variable] | None = None,
) -> _Outputs:
    """Calls a Python function when the program runs.

    `func` gets a LoDTensor for each of `x`. Its results are stored in `out`, variables that you have declared with
    their shapes.

    `backward_func` gets `x` and `out`, except those skipped, and then the gradients of `out`. It returns a gradient or
    None for each of `x`. Without it, `out` stops gradients.

    Differs: an output that nothing differentiates has a gradient of zeros, never None. A gradient comes without LoD.
    """
    helper = LayerHelper("py_func")
    arguments = {"x": x, "out": out, "skip_vars_in_backward_input": backward_func and skip_vars_in_backward_input}
    inputs, outputs, skipped = (
        [] if each is None else helper.variables(each, name) for name, each in arguments.items()
    )
    require_callable("py_func", func=func, backward_func=func if backward_func is None else backward_func)
    if shapeless := [each.name for each in outputs if not (each.shape or current_builder().is_eager)]:
        raise ArgumentError(f"py_func cannot work out the shape of '{shapeless[0]}'; give one when you create it")
    names = [each.name for each in (*inputs, *outputs)]
    if unknown := [each.name for each in skipped if each.name not in names]:
        raise ArgumentError(f"py_func cannot skip '{unknown[0]}', which is in neither x nor out")

    attrs = {
        "forward_callable_id": PythonFunction(func).id,
        "backward_callable_id": -1 if backward_func is None else PythonFunction(backward_func).id,
        "backward_skip_vars": [each.name for each in skipped],
    }
    helper.append_op("py_func", {"X": inputs}, {"Out": outputs}, attrs)
    for each in outputs if backward_func is None else ():
        each.stop_gradient = True
    return out


vars(py_func).update(
    registered_func=lambda idx: vars(FUNCTIONS[idx])["function"], registered_func_num=FUNCTIONS.__len__
)
