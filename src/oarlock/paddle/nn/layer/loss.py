"""Losses as layers."""

from oarlock.errors import ArgumentError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name
from oarlock.paddle.nn.layer._functional import Functional, PrivateFunctional

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "GaussianNLLLoss",
    "HSigmoidLoss", "HingeEmbeddingLoss", "KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss",
    "MultiLabelSoftMarginLoss", "MultiMarginLoss", "NLLLoss", "PoissonNLLLoss", "RNNTLoss", "SmoothL1Loss",
    "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip


_PAIR, _TRIPLET = "input label", "input positive negative"


class _Loss(Functional):
    def extra_repr(self) -> str:
        return ""


class _PrivateLoss(_Loss, PrivateFunctional): ...


class BCELoss(_Loss, function=F.binary_cross_entropy, inputs=_PAIR): ...


class BCEWithLogitsLoss(_Loss, function=F.binary_cross_entropy_with_logits, inputs="logit label"): ...


class CosineEmbeddingLoss(_Loss, function=F.cosine_embedding_loss, inputs="input1 input2 label"): ...


class CrossEntropyLoss(_Loss, function=F.cross_entropy, inputs=_PAIR): ...


class GaussianNLLLoss(_Loss, function=F.gaussian_nll_loss, inputs="input label variance"): ...


class HingeEmbeddingLoss(_Loss, function=F.hinge_embedding_loss, inputs=_PAIR): ...


class KLDivLoss(_Loss, function=F.kl_div, inputs=_PAIR, options="reduction"): ...


class L1Loss(_Loss, function=F.l1_loss, inputs=_PAIR): ...


class MSELoss(_Loss, function=F.mse_loss, inputs=_PAIR, options="reduction"): ...


class MarginRankingLoss(_Loss, function=F.margin_ranking_loss, inputs="input other label"): ...


class MultiLabelSoftMarginLoss(_Loss, function=F.multi_label_soft_margin_loss, inputs=_PAIR): ...


class MultiMarginLoss(_Loss, function=F.multi_margin_loss, inputs=_PAIR): ...


class NLLLoss(_PrivateLoss, function=F.nll_loss, inputs=_PAIR): ...


class PoissonNLLLoss(_PrivateLoss, function=F.poisson_nll_loss, inputs=_PAIR): ...


class RNNTLoss(_Loss, function=F.rnnt_loss, inputs="input label input_lengths label_lengths"): ...


class SmoothL1Loss(_Loss, function=F.smooth_l1_loss, inputs=_PAIR): ...


class SoftMarginLoss(_Loss, function=F.soft_margin_loss, inputs=_PAIR): ...


class TripletMarginLoss(_Loss, function=F.triplet_margin_loss, inputs=_TRIPLET): ...


class TripletMarginWithDistanceLoss(_Loss, function=F.triplet_margin_with_distance_loss, inputs=_TRIPLET): ...


class CTCLoss(Layer):
    def __init__(self, blank: int = 0, reduction: str = "mean") -> None:
        super().__init__()
        self.blank, self.reduction = blank, reduction

    def forward(
        self,
        log_probs: Variable,
        labels: Variable,
        input_lengths: Variable,
        label_lengths: Variable,
        norm_by_times: bool = False,
    ) -> Variable:
        return F.ctc_loss(log_probs, labels, input_lengths, label_lengths, self.blank, self.reduction, norm_by_times)


class HSigmoidLoss(Layer):
    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: Name = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        if num_classes < 2 and not is_custom:
            raise ArgumentError(f"the default tree needs two classes or more, but got {num_classes}")
        self._feature_size, self._num_classes, self._name = feature_size, num_classes, name
        self._is_custom, self._is_sparse = is_custom, is_sparse
        self._weight_attr, self._bias_attr, nodes = weight_attr, bias_attr, num_classes - (not is_custom)
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self, input: Variable, label: Variable, path_table: Variable | None = None, path_code: Variable | None = None
    ) -> Variable:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code, self._is_sparse, self._name
        )
