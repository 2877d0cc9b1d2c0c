"""Losses as layers."""

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name
from oarlock.paddle.nn.layer._functional import Functional

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "HSigmoidLoss",
    "HingeEmbeddingLoss", "KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss", "MultiLabelSoftMarginLoss", "NLLLoss",
    "SmoothL1Loss", "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip


class BCELoss(Functional, function=F.binary_cross_entropy, inputs=2): ...


class BCEWithLogitsLoss(Functional, function=F.binary_cross_entropy_with_logits, inputs=2): ...


class CosineEmbeddingLoss(Functional, function=F.cosine_embedding_loss, inputs=3): ...


class CrossEntropyLoss(Functional, function=F.cross_entropy, inputs=2): ...


class HingeEmbeddingLoss(Functional, function=F.hinge_embedding_loss, inputs=2): ...


class KLDivLoss(Functional, function=F.kl_div, options="reduction"): ...


class L1Loss(Functional, function=F.l1_loss, inputs=2): ...


class MSELoss(Functional, function=F.mse_loss, options="reduction"): ...


class MarginRankingLoss(Functional, function=F.margin_ranking_loss, inputs=3): ...


class MultiLabelSoftMarginLoss(Functional, function=F.multi_label_soft_margin_loss, inputs=2): ...


class NLLLoss(Functional, function=F.nll_loss, inputs=2): ...


class SmoothL1Loss(Functional, function=F.smooth_l1_loss, inputs=2): ...


class SoftMarginLoss(Functional, function=F.soft_margin_loss, inputs=2): ...


class TripletMarginLoss(Functional, function=F.triplet_margin_loss, inputs=3): ...


class TripletMarginWithDistanceLoss(Functional, function=F.triplet_margin_with_distance_loss, inputs=3): ...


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
        super().__init__()
        if num_classes < 2 and not is_custom:
            raise ArgumentError(f"the default tree needs two classes or more, but got {num_classes}")
        self._num_classes, self._is_sparse, nodes = num_classes, is_sparse, num_classes - (not is_custom)
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self, input: Variable, label: Variable, path_table: Variable | None = None, path_code: Variable | None = None
    ) -> Variable:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code, self._is_sparse
        )
