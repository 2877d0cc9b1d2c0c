"""Distances as layers."""

from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn.layer._functional import Functional

__all__ = ["PairwiseDistance"]


class PairwiseDistance(Functional, function=F.pairwise_distance, inputs="x y", shown="p epsilon? keepdim? name?"): ...
