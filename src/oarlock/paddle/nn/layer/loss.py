"""Losses as layers."""

from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name
from oarlock.paddle.nn.layer._functional import layer_of

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "HSigmoidLoss",
    "HingeEmbeddingLoss", "KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss", "MultiLabelSoftMarginLoss", "NLLLoss",
    "SmoothL1Loss", "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip

BCELoss = layer_of("BCELoss", F.binary_cross_entropy, 2)
BCEWithLogitsLoss = layer_of("BCEWithLogitsLoss", F.binary_cross_entropy_with_logits, 2)
CosineEmbeddingLoss = layer_of("CosineEmbeddingLoss", F.cosine_embedding_loss, 3)
CrossEntropyLoss = layer_of("CrossEntropyLoss", F.cross_entropy, 2)
HingeEmbeddingLoss = layer_of("HingeEmbeddingLoss", F.hinge_embedding_loss, 2)
KLDivLoss = layer_of("KLDivLoss", F.kl_div, options="reduction")
L1Loss = layer_of("L1Loss", F.l1_loss, 2)
MSELoss = layer_of("MSELoss", F.mse_loss, options="reduction")
MarginRankingLoss = layer_of("MarginRankingLoss", F.margin_ranking_loss, 3)
MultiLabelSoftMarginLoss = layer_of("MultiLabelSoftMarginLoss", F.multi_label_soft_margin_loss, 2)
NLLLoss = layer_of("NLLLoss", F.nll_loss, 2)
SmoothL1Loss = layer_of("SmoothL1Loss", F.smooth_l1_loss, 2)
SoftMarginLoss = layer_of("SoftMarginLoss", F.soft_margin_loss, 2)
TripletMarginLoss = layer_of("TripletMarginLoss", F.triplet_margin_loss, 3)
TripletMarginWithDistanceLoss = layer_of("TripletMarginWithDistanceLoss", F.triplet_margin_with_distance_loss, 3)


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
        weight_attr: Any = None,
        bias_attr: Any = None,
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

    def forward(self, input: Variable, label: Variable, path_table: Any = None, path_code: Any = None) -> Variable:
        return F.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code, self._is_sparse
        )
