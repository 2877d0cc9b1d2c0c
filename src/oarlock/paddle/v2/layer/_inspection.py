"""Looking at a network: finding its layers, printing them, and the names of their kinds."""

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import graph, name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, Layers, as_layers
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.topology import Topology
from oarlock.storage.v2_messages import ModelConfig

__all__ = ["LayerType", "get_layer", "parse_network", "print", "printer"]


def get_layer(name: str) -> LayerOutput | None:
    """Returns the layer with that name, or None."""
    return graph().layers.get(name)


def parse_network(output_layers: Layers, extra_layers: Layers | None = None) -> ModelConfig:
    """Returns the ModelConfig of the network that these layers need."""
    return Topology(output_layers, extra_layers).proto()


def printer(input: Layers, format: str | None = None, name: str | None = None) -> None:
    """Prints its inputs to standard error, one for each `%s` in `format`, in every network that contains them all."""
    inputs = as_layers(input)
    text = "\n".join(f"layer={each.full_name} %s" for each in inputs) if format is None else format
    if not inputs or not isinstance(text, str):
        raise ArgumentError("printer needs at least one input, and a format that is a string")

    def forward(*values: LayerValue) -> LayerValue:
        call("v2_print", {"X": list(map(_shown, values))}, {"format": text, "levels": [x.level for x in values]})
        return LayerValue()

    LayerBuilder("print", name_for(name, "print"), inputs, 1).finish(forward).size = 0


def _shown(x: LayerValue) -> Variable:
    shown = x.ids if x.value is None and x.ids is not None else x.rows
    return x.with_lod(shown) if x.level else shown


print = printer


_IN_CAPITALS = """
    cost cross_entropy_over_beam data factorization_machine hsigmoid huber_classification huber_regression
    kmax_seq_score l2_distance lambda_cost lstmemory maxout memory prelu resize seq_slice smooth_l1 sub_nested_seq
    sum_cost
"""
_WITH_SUFFIX = """
    addto batch_norm bilinear_interp clip concat conv conv3d conv_shift crf crf_decoding crop ctc deconv3d
    detection_output dot_prod exconv expand fc get_output gru_step interpolation lstm_step maxid mixed multibox_loss
    multiplex nce norm out_prod pad pool pool3d power print priorbox recurrent roi_pool rotate row_conv row_l2_norm
    sampling_id scale_shift scale_sub_region scaling slope_intercept spp sum_to_one_norm switch_order tensor trans
    upsample warp_ctc
"""
_IRREGULAR = """
    BLOCK_EXPAND=blockexpand CONCAT_PROJ_LAYER=concat2 CONVTRANS_LAYER=convt COSINE_SIM=cos COSINE_SIM_VEC=cos_vm
    CROSS_ENTROPY=multi-class-cross-entropy CROSS_ENTROPY_WITH_SELFNORM=multi_class_cross_entropy_with_selfnorm
    CUDNNCONVTRANS_LAYER=cudnn_convt CUDNNCONV_LAYER=cudnn_conv EOSID_LAYER=eos_id EXCONVTRANS_LAYER=exconvt
    FEATURE_MAP_EXPAND_LAYER=featmap_expand GRUMEMORY=gated_recurrent LINEAR_COMBINATION_LAYER=convex_comb
    MULTI_BIN_LABEL_CROSS_ENTROPY=multi_binary_label_cross_entropy POOLING_AVG=average POOLING_MAX=max
    RANK_COST=rank-cost SEL_FC_LAYER=selective_fc SEQUENCE_CONCAT_LAYER=seqconcat SEQUENCE_FIRST_INSTANCE=seqfirstins
    SEQUENCE_LAST_INSTANCE=seqlastins SEQUENCE_RESHAPE=seqreshape
    SOFT_BIN_CLASS_CROSS_ENTROPY=soft_binary_class_cross_entropy SUB_SEQ_LAYER=subseq
"""
_TYPES = {
    **{each.upper(): each for each in _IN_CAPITALS.split()},
    **{f"{each.upper()}_LAYER": each for each in _WITH_SUFFIX.split()},
    **dict(each.split("=") for each in _IRREGULAR.split()),
}


class LayerType:
    """The names of v2's layer types, as constants such as `FC_LAYER`."""

    @staticmethod
    def is_layer_type(type_name: str) -> bool:
        return type_name in _TYPES.values()


for _constant, _type in _TYPES.items():
    setattr(LayerType, _constant, _type)
