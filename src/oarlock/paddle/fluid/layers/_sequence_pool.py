"""One row for each sequence."""

from oarlock.frontend.layers.common import apply
from oarlock.ir.variable import Variable

__all__ = ["sequence_first_step", "sequence_last_step", "sequence_pool"]


def sequence_pool(input: Variable, pool_type: str, is_test: bool = False, pad_value: float = 0.0) -> Variable:
    """The "average", "sum", "sqrt" (sum / √length), "max", "first" or "last" of each innermost sequence.

    An empty sequence gives `pad_value`. The result keeps the outer levels of the LoD.

    Differs: The maximum is NaN if any of its values is.
    """
    attrs = {"pooltype": str(pool_type).upper(), "is_test": is_test, "pad_value": pad_value}
    return apply("sequence_pool", {"X": input}, attrs)[0]


def sequence_first_step(input: Variable) -> Variable:
    return sequence_pool(input, "first")


def sequence_last_step(input: Variable) -> Variable:
    return sequence_pool(input, "last")
