"""The lists that translated code makes. One becomes a tensor array, in place, once a tensor decides its length."""

import functools
from collections.abc import Iterable
from typing import Any, NoReturn, SupportsIndex

from typing_extensions import Self

from oarlock.frontend.layers.arrays import array_read, array_write, create_array
from oarlock.frontend.layers.loops import while_loop
from oarlock.frontend.layers.tensors import cast
from oarlock.frontend.to_static.builder import Polymorphic, is_symbolic, translation_error
from oarlock.frontend.to_static.scalars import Int, SymbolicNumber, as_number, as_variable, number_of, retyped
from oarlock.frontend.to_static.templates import MISSING, Placeholder, merge_values
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class TrackedList(list):
    """A list that translated code has made, which can turn into a `TensorList` in place."""

    def __getitem__(self, index: Any) -> Any:
        if is_symbolic(index):
            return TrackedList(self).to_tensor_list()[index]
        return TrackedList(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)

    def __add__(self, other: list[Any]) -> "TrackedList":
        return TrackedList([*self, *other]) if isinstance(other, list) else NotImplemented

    def __mul__(self, count: SupportsIndex) -> "TrackedList":
        return TrackedList(super().__mul__(count))

    def copy(self) -> "TrackedList":
        return TrackedList(self)

    def __setitem__(self, index: Any, value: object) -> None:
        if is_symbolic(index):
            self.to_tensor_list(_template_of([value]))[index] = value
        else:
            super().__setitem__(index, value)

    def element_template(self) -> object:
        return _template_of(self)

    def to_tensor_list(self, *expected: object) -> "TensorList":
        """Turns this list into a TensorList, in place. `expected` are templates of the items to be added later."""
        items, template = self[:], _template_of([*self, *expected])
        if not isinstance(template, Placeholder) or template.kind is Polymorphic:
            raise translation_error(
                "a list whose length or index depends on a tensor must hold tensors of one dtype and rank"
            )
        self[:] = [0]
        grown: Any = self
        grown.__class__, grown.template, grown.array, grown.has_shrunk = (
            TensorList,
            template,
            create_array(template.dtype),
            False,
        )
        grown.extend(items)
        return grown


def _template_of(items: Iterable[Any]) -> object:
    """Returns the template that covers all the items. Constant numbers count too, since the array must hold them."""
    templates = [as_number(each) if isinstance(each, (int, float)) else each for each in items if each is not MISSING]
    carried = [
        Placeholder(Variable, x.dtype, x.spec.shape) if getattr(x, "persistable", False) else x for x in templates
    ]
    return functools.reduce(merge_values, (merge_values(each, MISSING) for each in carried), MISSING)


def _refused(self: object, *_: object, **__: object) -> NoReturn:
    raise translation_error(
        "a tensor decides the length of this list",
        "It can be indexed, appended to, popped, looped over with `for`, and given to len, concat or stack.",
    )


class TensorList(TrackedList):
    """A list whose items are in a tensor array.

    The underlying Python list has one item, the length, so that branches and loops merge it like any other value.
    """

    template: Placeholder
    array: Variable
    has_shrunk: bool  # then the array may be longer than the list

    @property
    def length(self) -> Int:
        return list.__getitem__(self, 0)

    def element_template(self) -> object:
        return self.template

    def _position(self, index: Any) -> Variable:
        if is_symbolic(index):
            index = number_of(index, VarType.INT64)
        elif not hasattr(index, "__index__"):
            _refused(self)
        position = as_number(index + (index < 0) * self.length)
        # -1 makes the operator fail, where the array may still have an element that the list has lost.
        return cast((position + 1) * (position < self.length) - 1, VarType.INT64)

    def _write(self, position: Variable, value: object) -> None:
        template = merge_values(self.template, _template_of([value]))
        if not isinstance(template, Placeholder) or (template.dtype, template.kind) != (
            self.template.dtype,
            self.template.kind,
        ):
            raise translation_error(
                f"a list whose length depends on a tensor holds {self.template}, so it cannot take {value!r}"
            )
        self.template = template
        array_write(template.fitted(value), position, self.array).shape = template.shape

    def __getitem__(self, index: Any) -> Any:
        return self.template.applied_to(array_read(self.array, self._position(index)))

    def __setitem__(self, index: Any, value: object) -> None:
        self._write(self._position(index), value)

    def append(self, value: object) -> None:
        self._write(as_variable(self.length, VarType.INT64), value)
        list.__setitem__(self, 0, self.length + 1)

    def extend(self, values: Iterable[object]) -> None:
        for value in values:
            self.append(value)

    def __iadd__(self, values: Iterable[object]) -> Self:  # type: ignore[misc]
        self.extend(values)
        return self

    def pop(self, index: Any = -1) -> Any:
        taken, last = self[index], self.length - 1
        if is_symbolic(index) or index != -1:
            self._copy(self.array, retyped(self._position(index)), last, offset=1)
        list.__setitem__(self, 0, last)
        self.has_shrunk = True
        return taken

    def packed(self) -> Variable:
        """Returns a tensor array with exactly the list's items, without any that were popped."""
        if not self.has_shrunk:
            return self.array
        self._copy(array := create_array(self.template.dtype), as_number(0), self.length, offset=0)
        return array

    def _copy(self, target: Variable, start: SymbolicNumber, end: Int, offset: int) -> None:
        def step(i: Variable) -> Variable:
            array_write(self.template.applied_to(array_read(self.array, i + offset)), i, target)
            return i + 1

        while_loop(lambda i: i < end, step, [start])

    def __repr__(self) -> str:
        return f"<list of {self.template}>"

    __len__ = __iter__ = __reversed__ = __contains__ = __delitem__ = __eq__ = __ne__ = _refused
    __add__ = __radd__ = __mul__ = __rmul__ = __imul__ = __lt__ = __le__ = __gt__ = __ge__ = _refused
    clear = copy = count = index = insert = remove = reverse = sort = _refused
