"""The `scalars` trait: where an operator's result has no axes, releases before 2.5 give it shape [1].

Kernels and shape rules compute 0-D results. The trait wraps both, and adds the attribute `zero_dim`, which is set in
the programs of later releases and turns the wrapping off.
"""

import functools
import inspect
from typing import Any

from oarlock.ir.attributes import AttrType
from oarlock.ir.schema import ZERO_DIM, Attr, Kernel, OpDef
from oarlock.ir.types import Spec


def add_legacy_scalars(definition: OpDef) -> None:
    """Wraps an operator's kernel and shape rule, unless the kernel takes `zero_dim` itself."""
    definition.own_attrs = (*definition.own_attrs, ZERO_DIM)
    if ZERO_DIM not in definition.attrs:
        assert definition.shape_rule is not None
        definition.attrs = {**definition.attrs, ZERO_DIM: Attr(AttrType.BOOLEAN, False, ZERO_DIM)}
        definition.kernel, definition.shape_rule = _wrapped_kernel(definition), _wrapped_rule(definition.shape_rule)


def _wrapped_kernel(definition: OpDef) -> Kernel:
    """Generates the kernel's wrapper with explicit parameters, because forwarding `**attrs` costs several times as
    much.
    """
    kernel, slots = definition.kernel, definition.outputs
    spec = inspect.getfullargspec(kernel)
    results = [f"out{at}" for at in range(len(slots))]
    widened = [
        f"[each if each.ndim else each.reshape(1) for each in {name}]"
        if slot.many
        else f"{name} if {name}.ndim else {name}.reshape(1)"
        for name, slot in zip(results, slots)
    ]
    source = f"""
def wrapper({", ".join([*spec.args, "*", *spec.kwonlyargs])}, {ZERO_DIM}):
    result = {", ".join(results)} = kernel({", ".join([*spec.args, *(f"{name}={name}" for name in spec.kwonlyargs)])})
    return result if {ZERO_DIM} else ({", ".join(widened)})
"""
    namespace: dict[str, Any] = {"kernel": kernel, "__name__": __name__}
    exec(compile(source, f"<oarlock {definition.type}>", "exec"), namespace)
    namespace["wrapper"].__kwdefaults__ = {**(spec.kwonlydefaults or {}), ZERO_DIM: False}
    return functools.wraps(kernel)(namespace["wrapper"])


def _wrapped_rule(rule: Kernel) -> Kernel:
    def wrapper(*inputs: object, zero_dim: bool = False, **attrs: object) -> object:
        result = rule(*inputs, **attrs)
        return result if zero_dim else _widened(result)

    return wrapper


def _widened(result: Spec | list[Spec] | tuple[Spec, ...]) -> object:
    return result._replace(shape=result.shape or (1,)) if isinstance(result, Spec) else list(map(_widened, result))
