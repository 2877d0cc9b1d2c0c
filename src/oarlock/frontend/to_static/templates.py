"""Merges the values that a Python variable has on different paths.

The result is a template: the same nesting of lists, tuples and dicts, with a `Placeholder` wherever the paths differ.
Each placeholder becomes a variable of the program, like a phi node in SSA.
"""

import math
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.errors import Site, UnsupportedError, user_site
from oarlock.frontend.layers.tensors import assign, zeros
from oarlock.frontend.to_static.builder import Polymorphic, translation_error
from oarlock.frontend.to_static.jumps import RESULT
from oarlock.frontend.to_static.scalars import (
    HOST_VALUES,
    SymbolicArray,
    SymbolicNumber,
    as_variable,
    common_dtype,
    dtype_of,
    is_numpy,
    scalar_shape,
)
from oarlock.ir.defaults import default_main_program
from oarlock.ir.types import FLOATING, Shape, Spec, VarType
from oarlock.ir.variable import Variable

MISSING = object()


@dataclass(frozen=True)
class Placeholder:
    """The type of a value that differs between paths, and so needs a variable in the program."""

    kind: type
    dtype: VarType
    shape: Shape
    lod_level: int = 0

    def applied_to(self, variable: Variable) -> Variable:
        """Gives the variable this class, dtype, shape and LoD level, in place."""
        variable.shape, variable.dtype, variable.lod_level = self.shape, self.dtype, self.lod_level
        variable.__class__, variable.stop_gradient = self.kind, issubclass(self.kind, SymbolicNumber)
        return variable

    def declared(self) -> Variable:
        return self.applied_to(default_main_program().current_block().create_var())

    def fitted(self, value: Any) -> Variable:
        """Converts one path's value to this type. A number is broadcast to the shape of the other paths' tensor."""
        if value is MISSING:  # Paddle cannot copy a variable that has no value
            return as_variable(math.nan if self.dtype in FLOATING else 0, self.dtype)
        if self.kind is Polymorphic:
            return value
        made = as_variable(value, self.dtype)
        if (own := _placeholder(value)) and own.kind is SymbolicNumber and any(size > 1 for size in self.shape):
            return zeros([abs(size) for size in self.shape], self.dtype) + made
        return made

    def __str__(self) -> str:
        return "a number" if self.kind is SymbolicNumber else str(Spec(self.shape, self.dtype))


@dataclass(frozen=True)
class Conflict:
    """The result of merging values that no single variable can hold, such as a tensor and None."""

    cause: str
    site: Site | None

    def error(self, name: str, read_at: Site | None = None) -> UnsupportedError:
        if name == RESULT:
            name, read_at = "", None
        details = [f"It is read at {read_at}."] if read_at else []
        subject = f"'{name}'" if name else "the result"
        return translation_error(f"a tensor decides whether {subject} is {self.cause}", *details, site=self.site)


def _placeholder(value: object) -> Placeholder | None:
    if isinstance(value, Variable) and value.type == VarType.LOD_TENSOR:
        kind = type(value) if isinstance(value, (SymbolicNumber, Polymorphic)) else Variable
        return Placeholder(kind, value.dtype, value.spec.shape, value.lod_level)
    if isinstance(value, HOST_VALUES) and np.asarray(value).dtype.kind in "bif":
        return Placeholder(
            SymbolicArray if is_numpy(value) else SymbolicNumber,
            dtype_of(value),
            np.asarray(value).shape or scalar_shape(),
        )
    return value if isinstance(value, Placeholder) else None


def _keys(value: object) -> list[Hashable] | None:
    """Returns the keys or indices of a list, tuple or dict, and None for anything else."""
    if hasattr(type(value), "packed") or not isinstance(value, (list, tuple, dict)):
        return None
    return list(value if isinstance(value, dict) else range(len(value)))


def _like(container: Any, items: list[object]) -> object:
    if isinstance(container, dict):
        (duplicate := container.copy()).update(zip(container, items))
        return duplicate
    return type(container)(*items) if hasattr(container, "_fields") else type(container)(items)


def _match(a: object, b: object) -> list[Hashable] | None:
    """Returns the keys of two containers if they have the same ones, and otherwise None."""
    keys = _keys(a)
    return keys if keys == _keys(b) and isinstance(a, dict) == isinstance(b, dict) else None


def is_same(a: Any, b: Any) -> bool:
    if a is b or isinstance(a, Conflict) or isinstance(b, Conflict):
        return isinstance(a, Conflict) == isinstance(b, Conflict)
    if (keys := _match(a, b)) is not None:
        return all(is_same(a[key], b[key]) for key in keys)
    return (
        type(a) is type(b) and isinstance(a, (int, float, str, bytes, range, np.generic, Placeholder)) and bool(a == b)
    )


def merge_values(a: Any, b: Any, changed: Collection[int] = ()) -> object:
    """Returns the template that covers both values, or a Conflict.

    `changed` holds the ids of the containers that were modified in place.
    """
    if conflicts := [each for each in (a, b) if isinstance(each, Conflict)]:
        return conflicts[0]
    if a is b:
        return a
    if id(a) in changed or id(b) in changed:
        return Conflict("a container that is also changed in place, or another", user_site())
    if a is MISSING or b is MISSING:
        only = b if a is MISSING else a
        if (keys := _keys(only)) is not None:
            return _container_or_conflict(only, [merge_values(only[key], MISSING, changed) for key in keys])
        if hasattr(type(only), "packed") or (isinstance(only, Variable) and _placeholder(only) is None):
            return Conflict("a tensor array or nothing", user_site())
        return _placeholder(only) if isinstance(only, Variable) and not only.persistable else only
    if (keys := _match(a, b)) is not None:
        return _container_or_conflict(a, [merge_values(a[key], b[key], changed) for key in keys])
    if is_same(a, b):
        return a
    return _common_placeholder(_placeholder(a), _placeholder(b)) or Conflict(
        f"{_described(a)} or {_described(b)}", user_site()
    )


def _container_or_conflict(container: object, templates: list[object]) -> object:
    return next((each for each in templates if isinstance(each, Conflict)), None) or _like(container, templates)


def _common_placeholder(a: Placeholder | None, b: Placeholder | None) -> Placeholder | None:
    if a is None or b is None:
        return None
    a, b = sorted((a, b), key=lambda each: (Polymorphic, Variable, SymbolicArray, SymbolicNumber).index(each.kind))
    if a.kind is Polymorphic:
        return a if b.kind in (Polymorphic, Variable) else None
    if b.kind is SymbolicNumber:
        if a.kind is SymbolicNumber:
            return Placeholder(SymbolicNumber, common_dtype(_example(a), _example(b)), scalar_shape())
        return None if (b.dtype in FLOATING and a.dtype not in FLOATING) or a.dtype == VarType.BOOL != b.dtype else a
    is_level = len(a.shape) == len(b.shape)
    unknown = (-1,) * max(len(a.shape), len(b.shape))
    # One element may become any rank, as a total does that starts as one zero.
    if a.dtype != b.dtype or not (is_level or {(), (1,)} & {a.shape, b.shape}):
        return Placeholder(Polymorphic, a.dtype, unknown) if b.kind is Variable else None
    shape = tuple(x if x == y else -1 for x, y in zip(a.shape, b.shape)) if is_level else unknown
    return Placeholder(a.kind, a.dtype, shape, max(a.lod_level, b.lod_level))


def _example(template: Placeholder) -> float:
    return False if template.dtype == VarType.BOOL else 0.0 if template.dtype in FLOATING else 0


def _described(value: object) -> str:
    if (keys := _keys(value)) is not None:
        return f"a {'dict' if isinstance(value, dict) else 'sequence'} of {len(keys)}"
    if value is None or isinstance(value, str):
        return repr(value)
    return str(_placeholder(value) or f"one {type(value).__name__}")


def leaves(template: Any, value: Any) -> Iterator[tuple[Placeholder, object]]:
    """Yields each placeholder in the template, with the matching part of the value."""
    if isinstance(template, Placeholder):
        yield template, value
    for key in _keys(template) or ():
        yield from leaves(template[key], value if value is MISSING else value[key])


def instantiate(template: Any, variables: Iterator[Variable]) -> Any:
    """Fills the template's placeholders, in order, from `variables`."""
    if isinstance(template, Placeholder):
        return next(variables)
    if not any(leaves(template, MISSING)):
        return template
    return _like(template, [instantiate(template[key], variables) for key in _keys(template) or ()])


def store(parts: list[tuple[Placeholder, object]], targets: list[Variable]) -> None:
    """Assigns the values to the targets in parallel, so that one target can be the source of another."""
    overwritten = set(map(id, targets))
    sources = [
        (template, assign(value) if isinstance(value, Variable) and id(value) in overwritten else value, target)
        for (template, value), target in zip(parts, targets)
        if value is not target
    ]
    for template, value, target in sources:
        template.applied_to(assign(template.fitted(value), target))
