"""The one place where layers, arithmetic and optimizers turn into operators."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from oarlock.ir.schema import OpDef, lookup


class Builder(Protocol):
    """Decides what a call does: append to a program, or compute at once."""

    is_eager: bool

    def build(
        self,
        definition: OpDef,
        inputs: Mapping[str, Any],
        attrs: Mapping[str, Any],
        out: Mapping[str, Any],
        key: str | None,
        beside: Any,
    ) -> dict[str, list[Any]]: ...


class Dialect(Protocol):
    """How the generation being emulated spells a call. Only the API tree knows which one that is."""

    @property
    def attrs(self) -> Mapping[str, Mapping[str, Any]]: ...

    @property
    def promotes_integers(self) -> bool: ...


_builder: Builder
_dialect: Callable[[], Dialect] | None = None


def switch_dialect(current: Callable[[], Dialect]) -> None:
    global _dialect
    _dialect = current


def promotes_integers() -> bool:
    return _dialect is not None and _dialect().promotes_integers


def switch_builder(builder: Builder) -> None:
    global _builder
    _builder = builder


def current_builder() -> Builder:
    return _builder


def call(
    op_type: str,
    inputs: Mapping[str, Any] | None = None,
    attrs: Mapping[str, Any] | None = None,
    *,
    out: Mapping[str, Any] | None = None,
    key: str | None = None,
    beside: Any = None,
) -> Any:
    """Applies an operator and returns its output, or a tuple of them if it has several.

    Inputs, attributes and outputs that are None are left out. An attribute may hold tensors if the operator has
    input slots for it. `out` names existing variables to write, by slot; new ones are called `<key>_0`, `<key>_1`
    and so on. The operator goes into the program of the variable `beside`, by default the main program.
    """
    definition = lookup(op_type)
    attrs = {**(_dialect().attrs.get(op_type, {}) if _dialect else {}), **_given(attrs)}
    made = _builder.build(definition, _given(inputs), attrs, _given(out), key, beside)
    results = [made[slot.name] if slot.many else made[slot.name][0] for slot in definition.outputs if not slot.private]
    return results[0] if len(results) == 1 else tuple(results)


def _given(mapping: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (mapping or {}).items() if value is not None}
