"""The logits of the true classes and of a few sampled ones, for a softmax over just those."""

from typing import Any

import numpy as np
import torch
from torch import Size, Tensor

from oarlock.ir.types import Spec, VarType
from oarlock.kernels.samplers import LogUniform
from oarlock.kernels.tensors import check_ids, to_numpy
from oarlock.ops.define import gradient, op
from oarlock.ops.shapes import agree, require, require_rank

_HUGE = 1e20  # Paddle's stand-in for infinity


def _shape(
    logits: Spec, labels: Spec, *custom: Spec | None, num_samples: int, use_customized_samples: bool, **_: Any
) -> tuple[Spec, ...]:
    require_rank(logits, 2)
    require(labels.rank == 2 and agree(logits.shape[0], labels.shape[0]), "expected a row of labels for each of logits")
    shape = logits.shape[0], labels.shape[1] + num_samples if labels.shape[1] >= 0 else -1
    fit = all(each and each.admits(shape) for each in custom)
    require(fit or not use_customized_samples, f"the customized samples and probabilities must be {list(shape)}")
    scores = logits.reshaped(*shape)
    return Spec(shape, VarType.INT64), scores, scores, labels, logits, labels


def _draw_distinct(sampler: LogUniform, count: int, seed: int, device: torch.device) -> tuple[Tensor, int]:
    """The first `count` different classes that it draws, and how many draws that takes."""
    drawn = sampler.draw(2 * count, seed, device)
    while len(firsts := np.sort(np.unique(to_numpy(drawn), return_index=True)[1])) < count:
        # A seed starts its draws again.
        drawn = (
            sampler.draw(2 * len(drawn), seed, device)
            if seed
            else torch.cat([drawn, sampler.draw(len(drawn), 0, device)])
        )
    return drawn[torch.from_numpy(firsts[:count]).to(device)], int(firsts[count - 1]) + 1


@op(
    "sample_logits: Logits Labels~ CustomizedSamples?~ CustomizedProbabilities?~"
    " -> Samples~ Probabilities~ SampledLogits SampledLabels~ LogitsDim~ LabelsDim~",
    _shape,
    random=True,
    view=True,
)
def sample_logits(
    logits: Tensor,
    labels: Tensor,
    samples: Tensor,
    chances: Tensor,
    *,
    num_samples: int = 0,
    use_customized_samples: bool = False,
    remove_accidental_hits: bool = True,
    seed: int = 0,
) -> tuple[Tensor, ...]:
    """Each logit is less the log of its chance to be drawn. The last two outputs are there only for their shapes."""
    classes, true = logits.shape[1], labels.shape[1]
    if not use_customized_samples:
        require(0 < num_samples <= classes, f"num_samples must be from 1 to {classes}, but is {num_samples}")
        sampler = LogUniform(classes)
        drawn, tries = _draw_distinct(sampler, num_samples, seed, logits.device)
        samples = torch.cat([labels.long(), drawn.expand(len(labels), -1)], 1)
        once = sampler.probability(samples).to(logits.dtype)
        chances = once * tries if tries == num_samples else -(tries * (-once).log1p()).expm1()
    check_ids(samples, classes, "class")
    picked = logits.gather(1, samples)
    if remove_accidental_hits:
        picked[:, true:] -= _HUGE * (samples[:, true:, None] == samples[:, None, :true]).any(2)
    corrected = (picked - chances.log().clamp(-_HUGE, _HUGE)).nan_to_num(torch.nan, _HUGE, -_HUGE)
    places = torch.arange(true, device=logits.device).repeat(len(labels), 1)
    return samples, chances, corrected, places, logits, labels


@gradient("sample_logits")
def sample_logits_grad(logits_shape: Size, samples: Tensor, d_sampled_logits: Tensor) -> Tensor:
    return d_sampled_logits.new_zeros(logits_shape).scatter_add(1, samples, d_sampled_logits)
