"""What is known about each type of operator. `oarlock.ops` fills the registry; everything else asks it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from oarlock.errors import UnsupportedError
from oarlock.ir.attributes import AttrType

Kernel = Callable[..., Any]

GRAD = "@GRAD"
LOD = ".lod"
BEFORE = ".before"
INSTANCE = "Op.instance"
ZERO_DIM = "zero_dim"  # the attribute that lets an operator with the `scalars` trait give 0-D results
EMPTY = "@EMPTY@"  # holds the place of a variable that is absent from a list


class Slot(NamedTuple):
    """A named input or output of an operator."""

    name: str
    many: bool = False  # holds a list
    optional: bool = False
    differentiable: bool = True
    private: bool = False  # programs do not list it
    shape_only: bool = False  # an input of which the kernel receives only the shape

    @property
    def lod_of(self) -> str | None:
        """The slot whose LoD this one holds."""
        return self.name.removesuffix(LOD) if self.name.endswith(LOD) else None


class Attr(NamedTuple):
    type: AttrType
    default: Any
    keyword: str  # the kernel's name for it


class TensorAttr(NamedTuple):
    """The input slots that can give an attribute its value at run time."""

    whole: str | None = None  # one tensor with the whole value
    each: str | None = None  # one tensor for each element


class Binding(NamedTuple):
    """The variables of its body that a control-flow operator itself sets or reads at each step."""

    stepwise: Sequence[str] = ()
    states: Sequence[tuple[str, str]] = ()  # each as the step gets it, and as it hands it on
    emitted: Sequence[str] = ()


@dataclass(eq=False)
class Instance:
    """What an operator with an effect knows of itself. It lasts for as long as the compiled program."""

    names: Mapping[str, Sequence[str]]  # of the variables in each slot
    from_file: bool = False
    counts: Counter[str] = field(default_factory=Counter)


@dataclass(eq=False)
class OpDef:
    """One operator. `oarlock.ops.define.op` builds these and explains the fields."""

    type: str
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    kernel: Kernel
    attrs: Mapping[str, Attr] = field(default_factory=dict)
    context: frozenset[str] = frozenset()  # which of `body`, `device` and `wanted` the kernel takes
    shape_rule: Kernel | None = None
    lod: str | None = None
    tensor_attrs: Mapping[str, TensorAttr] = field(default_factory=dict)
    fixed_attrs: Mapping[str, Any] = field(default_factory=dict)
    own_attrs: Collection[str] = ()
    xshape: bool = False
    view: bool = False
    scalars: bool = False
    random: bool = False
    effect: bool = False
    binding: Callable[[Any], Binding] | None = None
    updates: Mapping[str, str] = field(default_factory=dict)  # output slot -> the input that it overwrites
    layout: str | None = None
    epilogue: str | None = None
    precision: Literal["low", "widest", "float32", "any"] = "float32"
    float32_slots: Collection[str] = ()
    sparse_gradient_if: Mapping[str, str] = field(default_factory=dict)
    gradient_type: str | None = None
    identities: Callable[[Mapping[str, Any]], Mapping[str, str]] | None = None

    on_rows: "OpDef | None" = None  # the form that takes SelectedRows
    batched: "OpDef | None" = None  # the form that does the work of many such operators in one call
    forward: "OpDef | None" = None  # for a gradient operator, the operator that it differentiates
    taped: bool = False  # a gradient operator that has no rule of its own
    derive_gradient: "Callable[[OpDef], OpDef] | None" = None
    export_rule: Any = None  # how ONNX spells it; `oarlock.export` fills this in when a model is exported

    @cached_property
    def gradient(self) -> "OpDef | None":
        return self.derive_gradient(self) if self.derive_gradient else None

    @property
    def order(self) -> int:
        """0 for an ordinary operator, 1 for its gradient, 2 for the gradient of that."""
        return self.forward.order + 1 if self.forward else 0

    def gradient_slot(self, slot: str) -> str:
        """What this operator's gradient operator calls the gradient of one of its slots."""
        return slot + GRAD + (str(self.order + 1) if self.order else "")

    def kernel_attrs(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """All that the kernel takes, with defaults for those that are not given."""
        return {name: given.get(name, attr.default) for name, attr in self.attrs.items()}

    @cached_property
    def main_output(self) -> str:
        """The slot of its result, as opposed to statistics, masks and the like."""
        return next((slot.name for slot in self.outputs if slot.differentiable), self.outputs[0].name)

    @cached_property
    def attr_slots(self) -> tuple[str, ...]:
        return tuple(slot for slots in self.tensor_attrs.values() for slot in slots if slot)

    @cached_property
    def listed_inputs(self) -> tuple[Slot, ...]:
        return tuple(slot for slot in self.inputs if not slot.private)

    @cached_property
    def shape_only_inputs(self) -> tuple[str, ...]:
        return tuple(slot.name for slot in self.inputs if slot.shape_only)

    def __repr__(self) -> str:
        return f"<OpDef {self.type}>"


_HIGHEST_ORDER = 16

REGISTRY: dict[str, OpDef] = {}
_FORWARD_TYPES: dict[str, str] = {}  # for the gradients that are not called `<type>_grad`


def register(definition: OpDef) -> None:
    if definition.type in REGISTRY:
        raise ValueError(f"operator {definition.type} is defined twice")
    REGISTRY[definition.type] = definition
    if definition.gradient_type:
        _FORWARD_TYPES[definition.gradient_type] = definition.type


def find(op_type: str) -> OpDef | None:
    if op_type in REGISTRY:
        return REGISTRY[op_type]
    if op_type.count("_grad") > _HIGHEST_ORDER:
        return None
    forward_type = _FORWARD_TYPES.get(op_type, op_type.removesuffix("_grad"))
    forward = None if forward_type == op_type else find(forward_type)
    return forward.gradient if forward else None


def lookup(op_type: str) -> OpDef:
    definition = find(op_type)
    if definition is None:
        raise UnsupportedError(f"oarlock has no operator '{op_type}'")
    return definition
