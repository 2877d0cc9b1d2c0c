"""The cost of a search that was made in several stages."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD, Spec
from oarlock.kernels import ragged
from oarlock.ops.define import op
from oarlock.ops.shapes import require


def _cost_shape(scores: list[Spec], *_: Any) -> Spec:
    return Spec((-1, 1), scores[0].dtype)


def _picked(scores: Tensor, choices: ragged.Sequences, among: np.ndarray, positions: np.ndarray, noun: str) -> Tensor:
    if (outside := (positions < 0) | (positions >= choices.lengths[among])).any():
        raise ValueError(f"{noun} is {positions[outside][0]}, among {choices.lengths[among][outside][0]} scores")
    return scores[choices.tensor(choices.offsets[among] + positions), 0]


@op("v2_cross_entropy_over_beam: Scores* Scores.lod* Selected*~ Gold*~ -> Out", _cost_shape)
def cross_entropy_over_beam(
    scores: list[Tensor], lods: list[LoD], selected: list[Tensor], gold: list[Tensor]
) -> Tensor:
    """Each stage has a sequence of scores, and a row of selected positions, for each path of the stage before.

    The softmax is over a sample's paths at the stage that loses the gold one, and that one; or else at the last stage.
    """
    count = len(lods[0][0]) - 1
    owners = following = gold_paths = np.arange(count)  # `following` are the samples that still have the gold path
    totals, gold_totals = scores[0].new_zeros(count), scores[0].new_zeros(count)
    terms, term_owners = [], []
    for stage, (own, lod, chosen, right) in enumerate(zip(scores, lods, selected, gold)):
        choices, positions = ragged.sequences_of(own, lod, "a stage's scores"), chosen.cpu().numpy().astype(np.int64)
        problem = f"stage {stage} has {choices.count} sequences of scores and {len(chosen)} rows of candidates"
        require(choices.count == len(chosen) == len(owners), f"{problem}, for {len(owners)} paths")
        wanted, valid, tensor = ragged.one_each(right, count, "gold")[following], positions != -1, choices.tensor
        parents = valid.nonzero()[0]
        owners = owners[parents]
        totals = totals[tensor(parents)] + _picked(own, choices, parents, positions[valid], "a candidate")
        gold_totals = gold_totals.index_add(0, tensor(following), _picked(own, choices, gold_paths, wanted, "gold"))

        matches = positions[gold_paths] == wanted[:, None]
        kept = matches.any(1)
        ending = np.flatnonzero(np.isin(owners, following if stage == len(scores) - 1 else following[~kept]))
        terms += [totals[tensor(ending)], gold_totals[tensor(following[~kept])]]
        term_owners += [owners[ending], following[~kept]]
        numbers = valid.cumsum().reshape(valid.shape) - 1
        following, gold_paths = following[kept], numbers[gold_paths, matches.argmax(1)][kept]

    rivals, index = torch.cat(terms), tensor(np.concatenate(term_owners))
    highest = gold_totals.detach().scatter_reduce(0, index, rivals.detach(), "amax")
    sums = torch.zeros_like(highest).index_add(0, index, (rivals - highest[index]).exp())
    return (sums.log() + highest - gold_totals)[:, None]
