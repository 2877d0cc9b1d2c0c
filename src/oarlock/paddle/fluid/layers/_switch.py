"""`Switch`."""

import contextlib
from collections.abc import Iterator

from oarlock.errors import ArgumentError
from oarlock.ir import unique_name
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class Switch:
    """Runs the first `case` whose condition holds, or else `default`. A branch gives its results with `assign`.

    No gradient can pass through it.
    """

    def __init__(self, name: str | None = None) -> None:
        self._unmatched: Variable | None = None

    def __enter__(self) -> "Switch":
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def case(self, condition: Variable) -> contextlib.AbstractContextManager[None]:
        earlier, self._unmatched = self._unmatched, call("logical_not", {"X": condition})
        if earlier is None:
            return _only_if(condition)
        self._unmatched = call("logical_and", {"X": earlier, "Y": self._unmatched})
        return _only_if(call("logical_and", {"X": earlier, "Y": condition}))

    def default(self) -> contextlib.AbstractContextManager[None]:
        if self._unmatched is None:
            raise ArgumentError("a Switch needs a case before its default")
        return _only_if(self._unmatched)


@contextlib.contextmanager
def _only_if(condition: Variable) -> Iterator[None]:
    program = default_main_program()
    outer, body = program.current_block(), program._create_block()
    try:
        yield
    finally:
        program._rollback()
    read = sorted({name for op in body.ops for name in op.input_arg_names} - set(body.vars))
    written = sorted({name for op in body.ops for name in op.output_arg_names} - set(body.vars))
    scopes = outer.create_var(name=unique_name.generate("_generated_var"), type=VarType.STEP_SCOPES)
    attrs = {"sub_block": body, "is_scalar_condition": True}
    outer.append_op("conditional_block", {"Cond": condition, "Input": read}, {"Out": written, "Scope": scopes}, attrs)
