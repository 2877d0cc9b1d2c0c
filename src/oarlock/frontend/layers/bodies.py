"""Shared code for control-flow layers, whose bodies are nested blocks."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.ir.aliases import Attrs
from oarlock.ir.block import Block
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import current_builder
from oarlock.ir.nesting import building_in, new_body, read_outside, written_outside
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable

_SLOTS = {"while": ("X", "Out", "StepScopes"), "conditional_block": ("Input", "Out", "Scope")}


def static_block() -> Block:
    if current_builder().is_eager:
        raise UnsupportedError("a with block cannot be skipped or repeated in dygraph mode; use Python's if and while")
    return default_main_program().current_block()


def step_scopes(block: Block) -> Variable:
    """Creates the variable in which Paddle's executor keeps a body's scopes. Saved programs must have it."""
    return block.create_var(type=VarType.STEP_SCOPES)


@contextlib.contextmanager
def body_of(op_type: str, inputs: Mapping[str, object], attrs: Attrs) -> Iterator[Block]:
    """Collects the layers called inside into a new block, then appends the loop or branch operator that runs it."""
    with building_in(new_body(static_block())) as body:
        yield body
    append_with_body(op_type, inputs, attrs, body)


def append_with_body(op_type: str, inputs: Mapping[str, object], attrs: Attrs, body: Block) -> None:
    outer = static_block()
    reads, writes, scopes = _SLOTS[op_type]
    outputs = {writes: written_outside(body), scopes: step_scopes(outer)}
    outer.append_op(op_type, {**inputs, reads: read_outside(body)}, outputs, {**attrs, "sub_block": body})


def one_boolean(layer: str, condition: Variable) -> Variable:
    is_variable = isinstance(condition, Variable)
    if not is_variable or condition.dtype != VarType.BOOL or abs(math.prod(condition.shape)) != 1:
        raise ArgumentTypeError(f"{layer} needs a condition that is one Boolean, but got {condition!r}")
    return condition


def require_callable(layer: str, **functions: object) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise ArgumentTypeError(f"{layer}: {name} must be a function, but got {type(function).__name__}")


class ControlFlowLayer:
    """The base of layers that are defined inside a `with` block and then called for their outputs."""

    _outer: Block | None = None
    _outputs: list[Variable] | None = None

    @contextlib.contextmanager
    def _open(self) -> Iterator[Block]:
        self._outer = static_block()
        try:
            yield self._outer
        finally:
            self._outer = None

    def _in_outer_block(self, method: str) -> contextlib.AbstractContextManager[Block]:
        """Adds the layers called inside to the enclosing block, ahead of the body."""
        return building_in(self._require_open(method))

    def _require_open(self, method: str) -> Block:
        if self._outer is None:
            raise ArgumentError(f"{type(self).__name__}.{method} can be called only inside its with block")
        return self._outer

    def __call__(self, *_: object, **__: object) -> Any:
        if self._outputs is None:
            raise ArgumentError(f"a {type(self).__name__} has a result only after its with block")
        if not self._outputs:
            raise ArgumentError(f"this {type(self).__name__} was given no output")
        return self._outputs[0] if len(self._outputs) == 1 else self._outputs
