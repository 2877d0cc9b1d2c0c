"""The one place where layers, arithmetic and optimizers turn into operators."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, TypeVar

from oarlock.ir.aliases import Attrs
from oarlock.ir.known_attributes import require_known
from oarlock.ir.schema import OpDef, lookup

_T = TypeVar("_T")


class Builder(Protocol):
    """Decides what a call does: append to a program, or compute at once."""

    is_eager: bool
    training: bool  # false while dygraph mode is evaluating, or has gradients off

    @property
    def program(self) -> Any:
        """Where a layer's variables and parameters go."""

    def build(
        self,
        definition: OpDef,
        inputs: Mapping[str, object],
        attrs: Attrs,
        out: Mapping[str, object] | None,
        key: str | None,
        layer: str | None,
        beside: Any,
    ) -> list[Any]:
        """Applies the operator and returns its outputs in order, without those that only its gradient reads."""


_builder: Builder

# Which of graph capture, probes and autocast are on. While it is empty, eager operators take their fast path.
interceptors: set[str] = set()


def intercept(name: str, is_on: bool) -> None:
    (interceptors.add if is_on else interceptors.discard)(name)


def switch_builder(builder: Builder) -> None:
    global _builder
    _builder = builder


def current_builder() -> Builder:
    return _builder


@contextlib.contextmanager
def using_builder(builder: Builder) -> Iterator[None]:
    previous = _builder
    switch_builder(builder)
    try:
        yield
    finally:
        switch_builder(previous)


def call(
    op_type: str,
    inputs: Mapping[str, object] | None = None,
    attrs: Attrs | None = None,
    *,
    out: Mapping[str, object] | None = None,
    key: str | None = None,
    layer: str | None = None,
    beside: Any = None,
) -> Any:
    """Applies an operator and returns its output, or a tuple of them if it has several.

    Inputs, attributes and outputs that are None are left out. An attribute may hold tensors if the operator has
    input slots for it. `out` names existing variables to write, by slot; new ones are called `<key>_0`, `<key>_1`
    and so on, or else after the next `layer` of that name, by default the operator's. The operator goes into the
    program of the variable `beside`, by default the main program.
    """
    definition = lookup(op_type)
    if attrs and not attrs.keys() <= definition.attrs.keys():
        require_known(definition, attrs)
    results = _builder.build(definition, inputs or {}, attrs or {}, out, key, layer, beside)
    return results[0] if len(results) == 1 else tuple(results)


def without_none(mapping: Mapping[str, _T] | None) -> dict[str, _T]:
    return {name: value for name, value in (mapping or {}).items() if value is not None}
