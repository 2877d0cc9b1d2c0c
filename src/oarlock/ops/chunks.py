"""Scores the chunks, such as named entities, that a sequence of tags marks out."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.types import LoD, Spec, VarType
from oarlock.kernels.padded import labels_for, unpad
from oarlock.kernels.ragged import Sequences
from oarlock.kernels.tensors import check_ids, to_numpy
from oarlock.ops.define import op
from oarlock.ops.shapes import require


class Scheme(NamedTuple):
    """A tag is `chunk type * roles + role`. The tag after all of those is outside any chunk."""

    roles: int
    opening: tuple[int, ...]
    closing: tuple[int, ...]


_SCHEMES = {
    "IOB": Scheme(2, (0,), ()),
    "IOE": Scheme(2, (), (1,)),
    "IOBES": Scheme(4, (0, 3), (2, 3)),
    "plain": Scheme(1, (), ()),
}


def _shape(*_: Any, chunk_scheme: str, **__: Any) -> list[Spec]:
    require(chunk_scheme in _SCHEMES, f"chunk_scheme must be one of {', '.join(_SCHEMES)}, but got {chunk_scheme!r}")
    return [Spec((1,), VarType.FP32)] * 3 + [Spec((1,), VarType.INT64)] * 3


def _chunks(tags: Tensor, sequences: Sequences, scheme: Scheme, outside: int, excluded: Ints) -> np.ndarray:
    """For each row, a number that tells the type and the end of the chunk that starts there, or else 0."""
    check_ids(tags, outside * scheme.roles + 1, "tag")
    types, roles = np.divmod(to_numpy(tags).reshape(-1).astype(np.int64), scheme.roles)
    breaks = np.zeros(len(types) + 1, bool)
    breaks[sequences.offsets] = True
    breaks[1:-1] |= (types[1:] != types[:-1]) | np.isin(roles[1:], scheme.opening) | np.isin(roles[:-1], scheme.closing)
    bounds, chunks = np.flatnonzero(breaks), np.zeros_like(types)
    chunks[bounds[:-1]] = bounds[1:] * outside + types[bounds[:-1]]
    chunks[np.isin(types, [outside, *excluded])] = 0
    return chunks


@op(
    "chunk_eval: Inference Inference.lod Label Label.lod SeqLength?"
    " -> Precision Recall F1-Score NumInferChunks NumLabelChunks NumCorrectChunks",
    _shape,
    grad=False,
)
def chunk_eval(
    inference: Tensor,
    lod: LoD,
    label: Tensor,
    label_lod: LoD,
    length: Tensor | None,
    *,
    num_chunk_types: int = 0,
    chunk_scheme: str = "IOB",
    excluded_chunk_types: Ints = (),
) -> list[Tensor]:
    label, lod = labels_for(inference, lod, label, label_lod, length)
    rows, sequences = unpad(inference, lod, length, "the input")
    require(rows.numel() == len(rows), f"the input must hold one tag for each step, but is {list(inference.shape)}")
    found, true = (
        _chunks(tags, sequences, _SCHEMES[chunk_scheme], num_chunk_types, excluded_chunk_types)
        for tags in (rows, label)
    )
    counts = inferred, labelled, correct = [int(np.count_nonzero(each)) for each in (found, true, found[found == true])]
    scores = correct / max(inferred, 1), correct / max(labelled, 1), 2 * correct / max(inferred + labelled, 1)
    return [
        *(torch.tensor([score], dtype=torch.float32, device=label.device) for score in scores),
        *(torch.tensor([count], dtype=torch.int64, device=label.device) for count in counts),
    ]
