"""LambdaRank. Its value is the NDCG, which is flat almost everywhere, so its gradient is a rule about pairs."""

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD
from oarlock.kernels.ragged import Sequences, ranges, sequences_of
from oarlock.kernels.tensors import to_numpy
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import require, same


def _best_first(x: Tensor, lists: Sequences) -> Tensor:
    """The rows of each list. Equal ones keep their order."""
    order = x.reshape(-1).argsort(descending=True, stable=True)
    return order[lists.owners[order].argsort(stable=True)]


def _discounts(lists: Sequences, ranks: int, dtype: torch.dtype) -> Tensor:
    return (lists.positions < ranks) / (lists.positions + 2).to(dtype).log()


def _dcg(ranked_scores: Tensor, lists: Sequences, ranks: int) -> Tensor:
    gains = (ranked_scores.exp2() - 1) * _discounts(lists, ranks, ranked_scores.dtype)
    return gains.new_zeros(lists.count).index_add(0, lists.owners, gains)


@op("v2_lambda_rank: X X.lod Score~ -> Out", same, lod="X")
def lambda_rank(x: Tensor, lod: LoD, score: Tensor, *, ranks: int = 5, sorted_ranks: int = -1) -> Tensor:
    """Each row holds its list's NDCG."""
    lists, score = sequences_of(x, lod), score.reshape(-1)
    require(len(score) == len(x), f"the input has {len(x)} rows, but score has {len(score)}")
    if (shortest := lists.lengths.min()) < ranks:
        raise ValueError(f"list {lists.lengths.argmin()} has {shortest} items, but NDCG_num is {ranks}")
    found, best = (_dcg(score[_best_first(each, lists)], lists, ranks) for each in (x, score))
    if (best <= 0).any():
        raise ValueError(f"list {int(best.argmin())} has too few positive scores to have an NDCG")
    return (found / best)[lists.owners, None]


@gradient("v2_lambda_rank", last=True)
def lambda_rank_grad(x: Tensor, lod: LoD, score: Tensor, d_out: Tensor, *, ranks: int, sorted_ranks: int) -> Tensor:
    lists = sequences_of(x, lod)
    order, positions = _best_first(score, lists), to_numpy(lists.positions)
    predicted, score = x.reshape(-1)[order], score.reshape(-1)[order]
    sorted_ranks = lists.longest if sorted_ranks < 0 else sorted_ranks

    rows = np.arange(lists.rows)
    below = np.where(positions < sorted_ranks, np.repeat(lists.lengths, lists.lengths) - positions - 1, 0)
    upper, lower = lists.tensor(np.repeat(rows, below)), lists.tensor(ranges(rows + 1, below))

    gains = score.exp2() / _dcg(score, lists, ranks)[lists.owners]
    discounts = _discounts(lists, sorted_ranks, x.dtype)
    swapped = (gains[upper] - gains[lower]) * (discounts[upper] - discounts[lower])
    pulls = swapped * (predicted[lower] - predicted[upper]).sigmoid()
    slopes = torch.zeros_like(predicted).index_add_(0, order[lower], pulls).index_add_(0, order[upper], -pulls)
    return slopes[:, None] * d_out
