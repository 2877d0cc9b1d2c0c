"""Operators as plain functions, the way Paddle's compiled module offers them.

`legacy_function` gives the older convention, in which tensors are followed by pairs of an attribute's name and value:
`softmax(x, "axis", 0)`. The registry says what most operators take and return, and `_SIGNATURES` has the others.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError, UnsupportedNameError
from oarlock.ir import schema
from oarlock.ir.dispatch import call
from oarlock.ir.schema import OpDef


class Signature(NamedTuple):
    """The slots and attributes that an operator's function takes by position, and the slots that it returns.

    `_` is an argument that changes no result. A result that the operator does not compute is None.
    """

    arguments: Sequence[str]
    results: Sequence[str]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        arguments, _, results = text.partition("->")
        return cls(arguments.split(), results.split())

    def apply(self, definition: OpDef, values: Sequence[object], attrs: Mapping[str, object], in_place: bool) -> object:
        if len(values) > len(self.arguments):
            raise ArgumentTypeError(f"{definition.type} takes {', '.join(self.arguments)}, but got {len(values)}")
        inputs, out, attrs = {}, {}, dict(attrs)
        slots = {*(slot.name for slot in definition.inputs), *definition.attr_slots}
        outputs = _output_names(definition)
        for name, value in zip(self.arguments, values):
            if value is None or name == "_":
                continue
            if name in slots:
                inputs[name] = value
            elif name in outputs:
                if not isinstance(value, int):  # which only says how many results to expect
                    out[name] = value
            elif name[0].isupper():
                raise UnsupportedError(f"{definition.type} does not support the input {name}")
            else:
                attrs[name] = value
        if in_place:
            out[definition.main_output] = values[0]
        made = call(definition.type, inputs, attrs, out=out or None)
        by_slot = dict(zip(outputs, made if len(outputs) != 1 else [made]))
        results = tuple(by_slot.get(name) for name in self.results or [definition.main_output])
        return results[0] if len(results) == 1 else results


_NORMALIZED = "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace"
_MOMENTS = "Param Grad LearningRate Moment1 Moment2 Beta1Pow Beta2Pow"
_NEW_MOMENTS = "ParamOut Moment1Out Moment2Out Beta1PowOut Beta2PowOut"

# Where releases differ there are several, which the number of tensors tells apart.
_SIGNATURES = {
    op_type: [Signature.parse(text) for text in texts.split("|")]
    for op_types, texts in {
        "accuracy": "Out Indices Label Correct Total -> Accuracy Correct Total",
        "adam adamw": f"{_MOMENTS} {_NEW_MOMENTS} -> {_NEW_MOMENTS} | "
        f"{_MOMENTS} MasterParam {_NEW_MOMENTS} MasterParamOut -> {_NEW_MOMENTS} MasterParamOut",
        "assign_value fill_constant": "Out",
        "batch_norm inplace_abn sync_batch_norm": f"X Scale Bias Mean Variance MeanOut VarianceOut -> {_NORMALIZED} | "
        f"X Scale Bias Mean Variance MomentumTensor MeanOut VarianceOut -> {_NORMALIZED}",
        "beam_search": "pre_ids pre_scores scores -> selected_ids selected_scores",
        "box_decoder_and_assign": "PriorBox TargetBox BoxScore -> DecodeBox OutputAssignBox",
        "center_loss": "X Label Centers CenterUpdateRate -> CentersOut SampleCenterDiff Loss",
        "concat split": "X Out",
        "crop_tensor": "X Shape Offsets",
        "cross_entropy2": "X Label -> Y XShape MatchX",
        "ctc_align": "Input -> Output",
        "data_norm": "X BatchSize BatchSum BatchSquareSum -> Y Means Scales",
        "deformable_conv": "Input Offset Mask Filter",
        "edit_distance": "Hyps Refs -> SequenceNum Out",
        "einsum": "Operands _ _ -> Out InnerCache XShape",
        "flatten reshape squeeze transpose unsqueeze": "X",
        "generate_proposals": "Scores BboxDeltas ImInfo Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum",
        "group_norm": "X Scale Bias Mean Variance -> Y Mean Variance",
        "instance_norm": "X Scale Bias -> Y SavedMean SavedVariance",
        "layer_norm": "X Scale Bias -> Y Mean Variance",
        "lrn": "X -> Out MidOut",
        "margin_rank_loss": "X1 X2 Label -> Activated Out",
        "momentum": "Param Grad Velocity LearningRate ParamOut VelocityOut -> ParamOut VelocityOut | "
        "Param Grad Velocity LearningRate MasterParam ParamOut VelocityOut MasterParamOut "
        "-> ParamOut VelocityOut MasterParamOut",
        "norm": "X -> Norm Out",
        "rank_loss": "Label Left Right",
        "rnn": "Input PreState WeightList SequenceLength DropoutState State -> DropoutState Reserve Out State",
        "roi_align": "X ROIs RoisNum",
        "roi_pool": "X ROIs RoisNum -> Out Argmax",
        "sgd": "Param LearningRate Grad ParamOut | "
        "Param LearningRate Grad MasterParam ParamOut MasterParamOut -> ParamOut MasterParamOut",
        "slice": "Input StartsTensor EndsTensor StartsTensorList EndsTensorList",
        "strided_slice": "Input StartsTensor EndsTensor StridesTensor StartsTensorList EndsTensorList "
        "StridesTensorList",
        "warpctc": "Logits Label LogitsLength LabelLength -> WarpCTCGrad Loss",
    }.items()
    for op_type in op_types.split()
}
# Their slots are in another order in Paddle, and no program is known to call them.
_NOT_OFFERED = {
    "cudnn_lstm", "deformable_psroi_pooling", "detection_map", "ftrl", "gru", "lamb", "lstm", "lstmp",
    "mine_hard_examples", "proximal_adagrad", "retinanet_target_assign", "rmsprop", "rpn_target_assign",
    "sample_logits", "tdm_sampler",
}  # fmt: skip


def _output_names(definition: OpDef) -> list[str]:
    return [slot.name for slot in definition.outputs if not slot.private]


def _registered_signature(definition: OpDef) -> Signature:
    """The operator's inputs, and after them any outputs that the caller has made."""
    inputs, outputs = [slot.name for slot in definition.listed_inputs], _output_names(definition)
    return Signature([*inputs, *definition.listed_attr_slots, *outputs], outputs + ["XShape"] * definition.xshape)


def missing_operator(name: str) -> UnsupportedNameError:
    return UnsupportedNameError(f"oarlock has no function for the operator '{name}'", "Call the public API instead.")


@functools.cache
def legacy_function(name: str) -> Callable[..., object]:
    """With `_` after an operator's name, the function overwrites its first argument."""
    op_type = name.removesuffix("_")
    if op_type in _NOT_OFFERED or (definition := schema.REGISTRY.get(op_type)) is None:
        raise missing_operator(name)
    signatures = _SIGNATURES.get(op_type) or [_registered_signature(definition)]

    def function(*arguments: object) -> object:
        count = next((at for at, each in enumerate(arguments) if isinstance(each, str)), len(arguments))
        names, values = arguments[count::2], arguments[count + 1 :: 2]
        if len(names) != len(values):
            raise ArgumentError(f"{op_type}: the attribute {names[-1]!r} has no value")
        signature = next((each for each in signatures if len(each.arguments) >= count), signatures[-1])
        return signature.apply(definition, arguments[:count], dict(zip(map(str, names), values)), name != op_type)

    function.__name__ = function.__qualname__ = name
    return function


class LegacyOperators:
    """`core.ops`, whose attributes are the functions."""

    def __getattr__(self, name: str) -> Callable[..., object]:
        return legacy_function(name)
