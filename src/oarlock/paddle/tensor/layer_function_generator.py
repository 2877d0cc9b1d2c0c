"""Makes functions of operators, for programs that wrap an operator themselves."""

from collections.abc import Callable

from oarlock.frontend.layers.common import apply, named
from oarlock.ir.schema import lookup
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import F, Function, Name, Unary, in_place, unary

__all__ = ["generate_activation_fn", "generate_inplace_fn", "generate_layer_fn", "templatedoc"]


def generate_activation_fn(op_type: str) -> Unary:
    return unary(lookup(op_type).type)


def generate_inplace_fn(inplace_op_type: str) -> Unary:
    return in_place(generate_activation_fn(inplace_op_type.removesuffix("_")))


def generate_layer_fn(op_type: str) -> Function:
    """The function takes the inputs in order or by their slots in snake case, and the attributes by name."""
    slots = {slot.name.lower(): slot.name for slot in lookup(op_type).listed_inputs}

    def function(*inputs: Variable, name: Name = None, act: str | None = None, **given: object) -> Variable:
        by_name = {slots[key.replace("_", "")]: given.pop(key) for key in list(given) if key.replace("_", "") in slots}
        return apply(op_type, {**dict(zip(slots.values(), inputs)), **by_name}, given, name, act=act)

    return named(op_type, function)


def templatedoc(op_type: str | None = None) -> Callable[[F], F]:
    """Differs: the docstring is left as it is, since operators have no text to fill it in with."""
    return lambda function: function
