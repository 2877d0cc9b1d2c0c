"""Operators as functions that take their attributes by position: `softmax(x, 0)`.

Before 2.4 this module had the convention of `_legacy_C_ops`, and 2.3 put `final_state_` before the newer names. Both
work here too.
"""

import functools
from collections.abc import Callable

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.raw_operators import Signature, legacy_function, missing_operator
from oarlock.ir import schema
from oarlock.ir.known_attributes import is_known
from oarlock.paddle import tensor
from oarlock.paddle.nn import functional

_CONVOLUTION = "Input Filter strides paddings padding_algorithm"
_TRANSPOSED = "Input Filter strides paddings output_padding output_size padding_algorithm groups dilations data_format"
_POOL = (
    "X ksize strides paddings ceil_mode exclusive data_format pooling_type global_pooling adaptive padding_algorithm"
)
_NORMALIZED = "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace"
_REGIONS = "X ROIs RoisNum pooled_height pooled_width spatial_scale"
_PROPOSALS = (
    "generate_proposals_v2: Scores BboxDeltas ImShape Anchors Variances pre_nms_topN post_nms_topN nms_thresh min_size "
    "eta pixel_offset -> RpnRois RpnRoiProbs RpnRoisNum"
)

# The operator, if it has another name, and its arguments. Where 2.4 and 2.6 differ, their number tells which is meant.
_SIGNATURES = {
    name: texts
    for names, texts in {
        "argmax": "arg_max: X axis keepdims flatten dtype",
        "argmin": "arg_min: X axis keepdims flatten dtype",
        "argsort": "X axis descending -> Out Indices",
        "batch_norm": "X Scale Bias Mean Variance momentum epsilon data_layout is_test use_global_stats "
        f"trainable_statistics fuse_with_relu -> {_NORMALIZED} | X Mean Variance Scale Bias is_test momentum epsilon "
        f"data_layout use_global_stats trainable_statistics -> {_NORMALIZED}",
        "box_coder": "PriorBox PriorBoxVar TargetBox code_type box_normalized axis variance",
        "brelu hardtanh": "brelu: X t_min t_max",
        "clip_by_norm": "X max_norm",
        "conv2d": f"{_CONVOLUTION} groups dilations data_format _ _ _ | {_CONVOLUTION} dilations groups data_format",
        "conv3d": f"{_CONVOLUTION} groups dilations data_format _ _ _ | {_CONVOLUTION} groups dilations data_format",
        "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose": _TRANSPOSED,
        "cross_entropy_with_softmax": "softmax_with_cross_entropy: Logits Label soft_label use_softmax _ ignore_index "
        "axis -> Softmax Loss",
        "cumsum": "X axis flatten exclusive reverse",
        "distribute_fpn_proposals": "FpnRois RoisNum min_level max_level refer_level refer_scale pixel_offset "
        "-> MultiFpnRois MultiLevelRoIsNum RestoreIndex",
        "dropout": "X Seed dropout_prob is_test dropout_implementation seed fix_seed -> Out Mask",
        "elementwise_pow": "X Y",
        "embedding": "lookup_table_v2: Ids W padding_idx is_sparse",
        "equal greater_equal greater_than less_equal less_than not_equal": "X Y axis | X Y",
        "full": "fill_constant: shape value dtype _",
        "generate_proposals generate_proposals_v2": _PROPOSALS,
        "group_norm": "X Scale Bias epsilon groups data_layout -> Y",
        "hard_sigmoid hardsigmoid": "hard_sigmoid: X slope offset",
        "hard_swish": "X threshold scale offset",
        "instance_norm": "X Scale Bias epsilon -> Y",
        "kldiv_loss": "X Target reduction",
        "layer_norm": "X Scale Bias epsilon begin_norm_axis _ -> Y Mean Variance | "
        "X Scale Bias epsilon begin_norm_axis -> Y",
        "matrix_nms": "BBoxes Scores score_threshold nms_top_k keep_top_k post_threshold use_gaussian gaussian_sigma "
        "background_label normalized -> Out Index RoisNum",
        "mean_all": "mean: X",
        "mish": "X threshold",
        "multiclass_nms3": "BBoxes Scores RoisNum score_threshold nms_top_k keep_top_k nms_threshold normalized "
        "nms_eta background_label -> Out Index NmsRoisNum",
        "p_norm": "X porder axis epsilon keepdim asvector",
        "pad": "X paddings pad_value",
        "pad3d": "X paddings mode value data_format",
        "pool2d pool3d": f"{_POOL} _ | {_POOL}",
        "prelu": "X Alpha data_format mode",
        "relu6": "X threshold | X",
        "roi_align": f"{_REGIONS} sampling_ratio aligned",
        "roi_pool": _REGIONS,
        "sigmoid_cross_entropy_with_logits": "X Label normalize ignore_index | "
        "X Label PosWeight normalize ignore_index",
        "slice": "Input axes starts ends _ decrease_axis",
        "swish": "X beta | X",
        "top_k topk": "top_k_v2: X k axis largest sorted -> Out Indices",
        "tril_triu": "X diagonal lower",
        "where_index": "Condition",
        "yolo_box": "X ImgSize anchors class_num conf_thresh downsample_ratio clip_bbox scale_x_y iou_aware "
        "iou_aware_factor -> Boxes Scores",
    }.items()
    for name in names.split()
}
# The public function of the same name takes the same arguments.
_PUBLIC = {
    name: module
    for module, names in {
        tensor: "add add_n all amax amin any assign cast cholesky clip concat cross cumprod diag diagonal dist divide "
        "expand flatten flip floor_divide gather index_select isfinite isinf isnan kthvalue lerp logit matmul "
        "matrix_power max maximum mean min minimum multiply nonzero numel pow remainder reshape roll scale scatter "
        "split squeeze stack strided_slice subtract sum take_along_axis tile trace transpose tril triu unbind "
        "unsqueeze unstack",
        functional: "celu elu gelu grid_sample hardshrink hardswish label_smooth leaky_relu linear log_loss "
        "log_softmax maxout one_hot pixel_shuffle selu softmax softplus softshrink temporal_shift thresholded_relu "
        "unfold",
    }.items()
    for name in names.split()
}


def _from_table(name: str, in_place: bool) -> Callable[..., object]:
    op_type, _, texts = _SIGNATURES[name].rpartition(":")
    definition, signatures = schema.lookup(op_type or name), list(map(Signature.parse, texts.split("|")))

    def function(*arguments: object) -> object:
        for signature in signatures:
            if len(signature.arguments) == len(arguments):
                return signature.apply(definition, arguments, {}, in_place)
        raise ArgumentTypeError(f"{name} takes {len(signatures[0].arguments)} arguments, but got {len(arguments)}")

    return function


def _positional(name: str) -> Callable[..., object] | None:
    plain = name.removesuffix("_")
    if plain in _SIGNATURES:
        return _from_table(plain, name != plain)
    if plain in _PUBLIC:
        return getattr(_PUBLIC[plain], name, None)
    definition = schema.REGISTRY.get(plain)
    if definition and definition.attrs.keys() <= {schema.ZERO_DIM} and len(definition.outputs) == 1:
        return legacy_function(name)  # with no attributes, the conventions agree
    return None


@functools.cache
def __getattr__(name: str) -> Callable[..., object]:
    name = name.removeprefix("final_state_")
    positional, definition = _positional(name), schema.REGISTRY.get(name.removesuffix("_"))
    if definition is None:
        if positional is None:
            raise missing_operator(name)
        return positional

    def function(*arguments: object) -> object:
        text = next((each for each in arguments if isinstance(each, str)), None)
        if positional is None or (text is not None and is_known(definition, text)):
            return legacy_function(name)(*arguments)
        return positional(*arguments)

    function.__name__ = function.__qualname__ = name
    return function
