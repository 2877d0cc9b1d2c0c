"""The decorators that define operators.

A signature such as `"conv2d depthwise_conv2d: Input Filter -> Output"` gives the types and the slots. After a slot,
`*` means a list, `?` optional, `~` that no gradient passes, and `=Input` that the output overwrites that input. An
output that starts with `_` is kept for the gradient rule and appears in no program. Nor does `X.lod`, the LoD of
the slot `X`: as an input it is `()` if there is none, and as an output it takes the place of the `lod` trait.
Nor does the input `Out.before`, the value that the variable in `Out` had until then, nor `Op.instance`, which
gives an operator with an effect its `Instance`.

The kernel takes the inputs by position and returns the outputs in order. Its keyword-only parameters are the
attributes, typed by their annotations. Three keywords are supplied by the executor instead: `device`, `wanted` (for
each output, whether anything reads it) and `body` (its sub-block, as a function).
"""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from torch import Tensor

from oarlock.ir import attributes, schema
from oarlock.ir.schema import LOD, Attr, Kernel, OpDef, Slot
from oarlock.ops import tape
from oarlock.ops.scalars import add_legacy_scalars

K = TypeVar("K", bound=Kernel)

_CONTEXT = frozenset({"body", "device", "wanted"})
_SHAPE = ".shape"
_SLOT = re.compile(r"(?P<private>_?)(?P<name>[\w@.-]+)(?P<marks>[*?~]*)(=(?P<overwrites>\w+))?")


def op(signature: str, shape: Kernel | None, *, grad: bool = True, **traits: Any) -> Callable[[K], K]:
    """Registers a kernel as an operator.

    `shape` is called like the kernel, with Specs for the inputs that programs list, and returns the Specs of the
    outputs that they list. Unless `grad` is false, the gradient is the kernel's own derivative until `gradient` gives
    a rule. The traits are:

    lod                 the input whose LoD the outputs share
    tensor_attrs        attributes that input slots can supply at run time
    fixed_attrs         attributes that change results and are supported at one value only
    own_attrs           attributes that Paddle 1.8 lacks, which a program lists only where they are given
    xshape              programs list an XShape output, which nothing computes
    scalars             a result may have no axes, and then has shape [1] in releases before 2.5
    view                an output may share memory with an input
    random              two runs on the same inputs may differ
    effect              it runs at every run, even if nothing reads its outputs, and its exceptions pass unchanged
    binding             for an operator with a body, a function of the operator that gives its `Binding`
    layout              "prefers" channels-last images and filters, or "keeps" the layout that it is given
    epilogue            the name under which a product or convolution can apply this activation itself
    precision           under autocast it computes in "low" precision, in the "widest" of its inputs other than weights,
                        or by default in "float32". It takes "any" if its results' dtypes do not depend on its inputs'
    float32_slots       the inputs and outputs that are float32 whatever it computes in
    sparse_gradient_if  {input: the attribute that makes its gradient SelectedRows}
    identities          a function of the attributes: {output: input} for each output that merely repeats an input
    gradient_type       Paddle's name for its gradient operator, where that is not `<type>_grad`
    """

    def register(kernel: K) -> K:
        types, slots = signature.split(":")
        for op_type in types.split():
            definition = describe(f"{op_type}:{slots}", kernel, shape_rule=shape, **traits)
            definition.derive_gradient = tape.taped_gradient if grad else None
            schema.register(definition)
        return kernel

    return register


def fused(signature: str, **traits: Any) -> Callable[[Kernel], OpDef]:
    """Defines an operator that only passes make. It is not registered, so no program can name it.

    Of an input written `X.shape`, the kernel receives only the shape.
    """
    return functools.partial(describe, signature, **traits)


def gradient(*op_types: str | OpDef, view: bool = False, last: bool = False) -> Callable[[K], K]:
    """Gives operators an explicit gradient rule, which returns one gradient for each differentiable input.

    The rule's parameters say what it reads: an input by the kernel's name for it, an output by its slot in snake
    case, an output's gradient as `d_<output>`, and the shape alone as `<input>_shape`. Whatever it leaves out is
    freed sooner. The gradient of an output that nothing uses is zeros, or None if its annotation allows that.
    `view` says that a result may share memory with an output's gradient, and `last` that the rule
    cannot be differentiated in its turn. A keyword that the kernel lacks is an attribute of the gradient alone,
    and `**attrs` takes all of the kernel's.
    """

    def register(rule: K) -> K:
        for op_type in op_types:
            derive = functools.partial(_explicit_gradient, rule=rule, view=view, last=last)
            (schema.REGISTRY[op_type] if isinstance(op_type, str) else op_type).derive_gradient = derive
        return rule

    return register


def on_rows(*op_types: str) -> Callable[[K], K]:
    """Gives operators the kernel to use when an input is SelectedRows. Other operators see them made dense."""

    def register(kernel: K) -> K:
        for op_type in op_types:
            definition = schema.REGISTRY[op_type]
            definition.on_rows = dataclasses.replace(definition, kernel=kernel, batched=None, view=True)
            definition.on_rows.on_rows = definition.on_rows
        return kernel

    return register


def describe(signature: str, kernel: Kernel, **traits: Any) -> OpDef:
    op_type, inputs, outputs = re.split(":|->", signature)
    overwritten = {match["name"]: match["overwrites"] for match in _SLOT.finditer(outputs) if match["overwrites"]}
    keywords = _parameters(kernel, keyword_only=True)
    attrs = _attrs(keywords, _CONTEXT)
    context = _CONTEXT.intersection(keywords)
    definition = OpDef(op_type, _slots(inputs), _slots(outputs), kernel, attrs, context, updates=overwritten, **traits)
    if definition.scalars:
        add_legacy_scalars(definition)
    return definition


def _attrs(keywords: Mapping[str, inspect.Parameter], others: Collection[str]) -> dict[str, Attr]:
    return {
        name.removesuffix("_"): Attr(attributes.annotated_type(parameter.annotation), parameter.default, name)
        for name, parameter in keywords.items()
        if name not in others
    }


def _slots(text: str) -> tuple[Slot, ...]:
    slots = []
    for match in _SLOT.finditer(text):
        name, marks = match["name"], match["marks"]
        if name.endswith(_SHAPE):
            slots.append(Slot(name.removesuffix(_SHAPE), differentiable=False, shape_only=True))
            continue
        differentiable = not (match["private"] or name.endswith(LOD) or "~" in marks)
        slots.append(Slot(name, "*" in marks, "?" in marks, differentiable, bool(match["private"]) or "." in name))
    return tuple(slots)


def _parameters(function: Kernel, *, keyword_only: bool) -> Mapping[str, inspect.Parameter]:
    kind = inspect.Parameter.KEYWORD_ONLY if keyword_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
    return {name: each for name, each in inspect.signature(function).parameters.items() if each.kind == kind}


def _explicit_gradient(forward: OpDef, rule: Kernel, view: bool, last: bool) -> OpDef:
    readable = {}
    for name, slot in zip(_parameters(forward.kernel, keyword_only=False), forward.inputs, strict=True):
        readable[name] = slot
        readable[f"{name}_shape"] = slot._replace(shape_only=True, differentiable=False)
    for slot in forward.outputs:
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", slot.name).replace(".", "_").lower()
        readable[name] = slot
        optional = inspect.get_annotations(rule).get(f"d_{name}") == Tensor | None
        readable[f"d_{name}"] = Slot(forward.gradient_slot(slot.name), slot.many, optional)

    keywords = _parameters(rule, keyword_only=True)
    takes_all = inspect.getfullargspec(rule).varkw is not None
    shared = {name: attr for name, attr in forward.attrs.items() if takes_all or attr.keyword in keywords}
    definition = tape.gradient_def(
        forward,
        rule,
        inputs=tuple(readable[name] for name in _parameters(rule, keyword_only=False)),
        attrs=shared | _attrs(keywords, _CONTEXT.union(attr.keyword for attr in shared.values())),
        context=_CONTEXT.intersection(keywords),
        view=view,
    )
    return dataclasses.replace(definition, derive_gradient=None) if last else definition
