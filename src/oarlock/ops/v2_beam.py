"""The operators around the loop of v2's beam search. `Beam` is the state of the search, and no tensor."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels import ragged
from oarlock.kernels.arrays import TensorArray
from oarlock.kernels.beam import Beam
from oarlock.ops.arrays import element_of
from oarlock.ops.define import op
from oarlock.ops.shapes import require

_BEAM = Spec((1,), VarType.INT64, kind=VarType.RAW)
_POSITIONS, _IDS = Spec((-1,), VarType.INT64), Spec((-1, 1), VarType.INT64)


def _tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)


@op("v2_beam_start: X~ -> Beam~ Samples~", lambda x, **_: (_BEAM, _POSITIONS), grad=False)
def beam_start(x: Tensor, *, beam_size: int = 1) -> tuple[Beam, Tensor]:
    """X has a row for each sample."""
    return Beam.starting(len(x), beam_size), torch.arange(len(x), device=x.device)


def _step_shape(*_: Spec | None, **__: Any) -> tuple[Spec, ...]:
    return _BEAM, _POSITIONS, _POSITIONS, _IDS, Spec((1,), VarType.BOOL)


@op("v2_beam_step: Beam~ Ids~ Prob?~ -> BeamOut~ Samples~ Parents~ Tokens~ Going~", _step_shape, grad=False)
def beam_step(beam: Beam, ids: Tensor, prob: Tensor | None, *, eos_id: int = 0, max_length: int = 1) -> tuple[Any, ...]:
    """Gives, for each path that stays live, its sample, the row that it continues and its new token."""
    tokens, paths = ids.cpu().numpy(), beam.live.exist.sum()
    require(len(ids) == paths, f"the step must give one row for each of the {paths} paths, but gave {len(ids)}")
    scores = np.zeros(tokens.shape, np.float32) if prob is None else prob.float().log().cpu().numpy()
    require(not np.isnan(scores).any(), "the step must give probabilities, but one is negative or NaN")
    after = beam.advanced(tokens, scores, (tokens == eos_id) | (len(beam.steps) + 1 >= max_length))
    chosen = after.live.ends[after.live.exist] - beam.proposals
    found = after.live.exist.nonzero()[0], chosen // tokens.shape[1], tokens.flat[chosen][:, None]
    return after, *(_tensor(each, ids.device) for each in (*found, np.array([len(chosen) > 0])))


def _results_shape(_: Spec, *, count: int) -> tuple[Spec, ...]:
    return _IDS.with_lod(1), Spec((-1, count), VarType.FP32), Spec((-1, 1), VarType.FP32)


@op("v2_beam_results: Beam~ -> Ids~ Ids.lod Scores~ TokenScores~", _results_shape, grad=False)
def beam_results(beam: Beam, *, count: int = 1, device: torch.device) -> tuple[Tensor, LoD, Tensor, Tensor]:
    """A sequence of ids for each sample. With several results, each is its length, its tokens and -1."""
    found = beam.results(count)
    lengths, tokens, present = found.present.sum(1), found.tokens, found.present
    ends, always = np.full((len(lengths), 1), -1, np.int8), np.ones((len(lengths), 1), bool)
    token_scores = np.hstack([found.log_probabilities, ends])[np.hstack([present, always])]
    if count > 1:
        tokens, present = np.hstack([lengths[:, None], tokens, ends]), np.hstack([always, present, always])
    sizes = np.zeros(found.scores.shape, np.int64)
    sizes[found.scores > -np.inf] = present.sum(1)
    ids, scores, token_scores = (
        _tensor(each, device) for each in (tokens[present][:, None], found.scores, token_scores[:, None])
    )
    return ids, (ragged.offsets_of(sizes.sum(1)),), scores, token_scores


def _any_rows(x: Spec, deeper: int = 0) -> Spec:
    return x.reshaped(-1, *x.shape[1:]).with_lod(x.lod_level + deeper)


def _taken(x: Tensor, lod: LoD, chosen: np.ndarray) -> tuple[Tensor, LoD]:
    rows, lod = ragged.select(ragged.own_lod(x, lod), chosen)
    return x.index_select(0, _tensor(rows, x.device)), lod


@op("v2_beam_take: X~ X.lod Index~ -> Out~ Out.lod", lambda x, _: _any_rows(x), grad=False)
def beam_take(x: Tensor, lod: LoD, index: Tensor) -> tuple[Tensor, LoD]:
    """Some outermost sequences of X, or some rows if it has none."""
    return _taken(x, lod, index.cpu().numpy())


@op("v2_beam_trace: X~ Beam~ -> Out~ Out.lod", lambda x, _, **__: _any_rows(element_of(x), 1), grad=False)
def beam_trace(array: TensorArray, beam: Beam, *, count: int = 1) -> tuple[Tensor, LoD]:
    """X has what each step gave for its paths. For each result, this is the sequence that went with its tokens."""
    found, lod = beam.results(count), ragged.joined([ragged.own_lod(*each) for each in array])
    out, lod = _taken(torch.cat([each.tensor for each in array]), lod, found.rows[found.present])
    return out, (ragged.offsets_of(found.present.sum(1)), *lod)
