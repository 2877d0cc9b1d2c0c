"""Which operators may run in low precision."""

from collections.abc import Iterable

from oarlock.errors import ArgumentError, ArgumentTypeError, warn
from oarlock.ir.operator import Operator
from oarlock.ir.schema import REGISTRY

Names = Iterable[str] | None


def _as_set(names: Names) -> set[str]:
    if isinstance(names, str):
        raise ArgumentTypeError(f"expected a list or set of names, such as [{names!r}]")
    return set(names or ())


def _with_policy(policy: str) -> set[str]:
    return {op_type for op_type, definition in REGISTRY.items() if definition.precision == policy}


class AutoMixedPrecisionLists:
    """Keeps float32 the operators in `custom_black_list`, and those that read or write `custom_black_varnames`.

    Differs: The default lists are those of `oarlock.autocast`. `custom_white_list` cannot lower the precision of any
    other operator, and warns of those that it names.
    """

    def __init__(
        self, custom_white_list: Names = None, custom_black_list: Names = None, custom_black_varnames: Names = None
    ) -> None:
        white, black, self.black_varnames = map(_as_set, (custom_white_list, custom_black_list, custom_black_varnames))
        if both := sorted(white & black):
            raise ArgumentError(f"{', '.join(both)} cannot be in both the white list and the black list")
        self.white_list, self.gray_list = _with_policy("low") - black, _with_policy("widest") - black
        self.black_list = _with_policy("float32") | black
        if kept := sorted(white - self.white_list):
            warn(f"the white list does not lower {', '.join(kept)}: it keeps its inputs' precision, or float32")

    def keeps_float32(self, op: Operator) -> bool:
        names = (*op.input_arg_names, *op.output_arg_names)
        return op.type in self.black_list or not self.black_varnames.isdisjoint(names)


CustomOpLists = AutoMixedPrecisionLists
