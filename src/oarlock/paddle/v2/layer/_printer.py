"""The layer that shows other layers."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Draft, layers_in
from oarlock.paddle.v2._signal import Signal

__all__ = ["print", "printer"]


def printer(input: Any, format: str | None = None, name: str | None = None) -> None:
    """It joins every network that has all its inputs, and writes each in place of a `%s`, to standard error."""
    inputs = layers_in(input)
    text = "\n".join(f"layer={each.full_name} %s" for each in inputs) if format is None else format
    if not inputs or not isinstance(text, str):
        raise ArgumentError("printer needs at least one input, and a format that is a string")

    def formula(*signals: Signal) -> Signal:
        call("v2_print", {"X": list(map(_shown, signals))}, {"format": text, "levels": [x.level for x in signals]})
        return Signal()

    Draft("print", name_for(name, "print"), inputs, 1).computed_by(formula).size = 0


def _shown(x: Signal) -> Variable:
    shown = x.ids if x.value is None and x.ids is not None else x.rows
    return x.with_lod(shown) if x.level else shown


print = printer
