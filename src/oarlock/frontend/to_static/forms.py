"""What the values of one Python variable have in common on all paths, and the program's variables that carry them."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock.errors import Site, UnsupportedError, user_site
from oarlock.frontend.layers.tensors import assign, zeros
from oarlock.frontend.to_static.builder import Mixed, refusal
from oarlock.frontend.to_static.jumps import RESULT
from oarlock.frontend.to_static.scalars import HOST_VALUES, Array, Number, as_dtyped, common_dtype, dtype_of, is_numpy
from oarlock.ir.defaults import default_main_program
from oarlock.ir.types import FLOATING, Shape, Spec, VarType
from oarlock.ir.variable import Variable

MISSING: Any = object()


@dataclass(frozen=True)
class Carried:
    """A value that differs by path, so that the program must hold it."""

    kind: type
    dtype: VarType
    shape: Shape
    lod_level: int = 0

    def imposed(self, variable: Variable) -> Variable:
        variable.shape, variable.dtype, variable.lod_level = self.shape, self.dtype, self.lod_level
        variable.__class__, variable.stop_gradient = self.kind, issubclass(self.kind, Number)
        return variable

    def declared(self) -> Variable:
        return self.imposed(default_main_program().current_block().create_var())

    def fitted(self, value: Any) -> Variable:
        """A number that stands where other paths have a tensor fills that tensor's shape."""
        if value is MISSING:  # Paddle cannot copy a variable that has no value
            return as_dtyped(math.nan if self.dtype in FLOATING else 0, self.dtype)
        if self.kind is Mixed:
            return value
        made = as_dtyped(value, self.dtype)
        if _carried(value).kind is Number and any(size > 1 for size in self.shape):
            return zeros([abs(size) for size in self.shape], self.dtype) + made
        return made

    def __str__(self) -> str:
        return "a number" if self.kind is Number else str(Spec(self.shape, self.dtype))


@dataclass(frozen=True)
class Conflict:
    """Values that no one variable can hold."""

    cause: str
    site: Site | None

    def error(self, name: str, read_at: Site | None = None) -> UnsupportedError:
        if name == RESULT:
            name, read_at = "", None
        details = [f"It is read at {read_at}."] if read_at else []
        subject = f"'{name}'" if name else "the result"
        return refusal(f"a tensor decides whether {subject} is {self.cause}", *details, site=self.site)


def _carried(value: Any) -> Any:
    if isinstance(value, Variable) and value.type == VarType.LOD_TENSOR:
        kind = type(value) if isinstance(value, (Number, Mixed)) else Variable
        return Carried(kind, value.dtype, value.spec.shape, value.lod_level)
    if isinstance(value, HOST_VALUES) and np.asarray(value).dtype.kind in "bif":
        return Carried(Array if is_numpy(value) else Number, dtype_of(value), np.asarray(value).shape or (1,))
    return value if isinstance(value, Carried) else None


def _keys(value: Any) -> list[Any] | None:
    """None for what is not a plain container."""
    if hasattr(type(value), "packed") or not isinstance(value, (list, tuple, dict)):
        return None
    return list(value if isinstance(value, dict) else range(len(value)))


def _like(container: Any, items: list[Any]) -> Any:
    if isinstance(container, dict):
        (twin := container.copy()).update(zip(container, items))
        return twin
    return type(container)(*items) if hasattr(container, "_fields") else type(container)(items)


def _match(a: Any, b: Any) -> list[Any] | None:
    """The keys of two containers that have one structure."""
    keys = _keys(a)
    return keys if keys == _keys(b) and isinstance(a, dict) == isinstance(b, dict) else None


def is_same(a: Any, b: Any) -> bool:
    if a is b or isinstance(a, Conflict) or isinstance(b, Conflict):
        return isinstance(a, Conflict) == isinstance(b, Conflict)
    if (keys := _match(a, b)) is not None:
        return all(is_same(a[key], b[key]) for key in keys)
    return type(a) is type(b) and isinstance(a, (int, float, str, bytes, range, np.generic, Carried)) and bool(a == b)


def joined(a: Any, b: Any, changed: Collection[int] = ()) -> Any:
    """The value if both have it, or else a form with `Carried` leaves. `changed` has ids of changed containers."""
    if conflicts := [each for each in (a, b) if isinstance(each, Conflict)]:
        return conflicts[0]
    if a is b:
        return a
    if id(a) in changed or id(b) in changed:
        return Conflict("a container that is also changed in place, or another", user_site())
    if a is MISSING or b is MISSING:
        only = b if a is MISSING else a
        if (keys := _keys(only)) is not None:
            return _gathered(only, [joined(only[key], MISSING, changed) for key in keys])
        if hasattr(type(only), "packed") or (isinstance(only, Variable) and _carried(only) is None):
            return Conflict("a tensor array or nothing", user_site())
        return _carried(only) if isinstance(only, Variable) and not only.persistable else only
    if (keys := _match(a, b)) is not None:
        return _gathered(a, [joined(a[key], b[key], changed) for key in keys])
    if is_same(a, b):
        return a
    return _widest(_carried(a), _carried(b)) or Conflict(f"{_described(a)} or {_described(b)}", user_site())


def _gathered(container: Any, forms: list[Any]) -> Any:
    return next((each for each in forms if isinstance(each, Conflict)), None) or _like(container, forms)


def _widest(a: Carried | None, b: Carried | None) -> Carried | None:
    if a is None or b is None:
        return None
    a, b = sorted((a, b), key=lambda each: (Mixed, Variable, Array, Number).index(each.kind))
    if a.kind is Mixed:
        return a if b.kind in (Mixed, Variable) else None
    if b.kind is Number:
        if a.kind is Number:
            return Carried(Number, common_dtype(_example(a), _example(b)), (1,))
        return None if (b.dtype in FLOATING and a.dtype not in FLOATING) or a.dtype == VarType.BOOL != b.dtype else a
    is_level = len(a.shape) == len(b.shape)
    unknown = (-1,) * max(len(a.shape), len(b.shape))
    # One element may become any rank, as a total does that starts as one zero.
    if a.dtype != b.dtype or not (is_level or (1,) in (a.shape, b.shape)):
        return Carried(Mixed, a.dtype, unknown) if b.kind is Variable else None
    shape = tuple(x if x == y else -1 for x, y in zip(a.shape, b.shape)) if is_level else unknown
    return Carried(a.kind, a.dtype, shape, max(a.lod_level, b.lod_level))


def _example(form: Carried) -> Any:
    return False if form.dtype == VarType.BOOL else 0.0 if form.dtype in FLOATING else 0


def _described(value: Any) -> str:
    if (keys := _keys(value)) is not None:
        return f"a {'dict' if isinstance(value, dict) else 'sequence'} of {len(keys)}"
    if value is None or isinstance(value, str):
        return repr(value)
    return str(_carried(value) or f"one {type(value).__name__}")


def leaves(form: Any, value: Any) -> Iterator[tuple[Carried, Any]]:
    """Each carried part of a form, with that part of the value."""
    if isinstance(form, Carried):
        yield form, value
    for key in _keys(form) or ():
        yield from leaves(form[key], value if value is MISSING else value[key])


def instance(form: Any, variables: Iterator[Variable]) -> Any:
    """The form with the next of these in place of each carried part."""
    if isinstance(form, Carried):
        return next(variables)
    if not any(leaves(form, MISSING)):
        return form
    return _like(form, [instance(form[key], variables) for key in _keys(form) or ()])


def store(parts: list[tuple[Carried, Any]], targets: list[Variable]) -> None:
    """Copies all values at once, so that one target can be the source of another."""
    overwritten = set(map(id, targets))
    sources = [
        (form, assign(value) if id(value) in overwritten else value, target)
        for (form, value), target in zip(parts, targets)
        if value is not target
    ]
    for form, value, target in sources:
        form.imposed(assign(form.fitted(value), target))
