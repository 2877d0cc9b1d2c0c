"""Metrics of labelled sequences: the chunks that tags mark out, and a CTC model's edit distance."""

from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError, RunError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.evaluator._rows import sequences_in
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["chunk", "ctc_error"]

_SCHEMES = ("IOB", "IOE", "IOBES", "plain")


class _Chunks:
    def __init__(self) -> None:
        self._counts = np.zeros(3, np.int64)

    def add(self, *measured: LoDTensor) -> None:
        self._counts += np.concatenate(list(map(np.array, measured)))

    def metrics(self, name: str) -> dict[str, float]:
        found, true, right = self._counts.tolist()
        return {
            f"{name}.precision": right / max(found, 1),
            f"{name}.recall": right / max(true, 1),
            f"{name}.F1-score": 2 * right / max(found + true, 1),
        }


def chunk(
    input: LayerOutput,
    label: LayerOutput,
    chunk_scheme: str,
    num_chunk_types: int,
    name: str | None = None,
    excluded_chunk_types: Sequence[int] | None = None,
) -> None:
    """Reports the precision, recall and F1 of the chunks that tags mark, as in named-entity recognition.

    A tag is chunk_type * n + role, where the scheme has n roles (2 for IOB). The id after the last tag means outside
    any chunk.
    """
    if chunk_scheme not in _SCHEMES:
        raise ArgumentError(f"chunk_scheme must be one of {', '.join(_SCHEMES)}, but got {chunk_scheme!r}")
    attrs = {
        "chunk_scheme": chunk_scheme,
        "num_chunk_types": positive("num_chunk_types", num_chunk_types),
        "excluded_chunk_types": [whole_number("an excluded chunk type", each) for each in excluded_chunk_types or ()],
    }

    def measure(x: LayerValue, y: LayerValue) -> Sequence[Variable]:
        return call("chunk_eval", {"Inference": x.whole_labels, "Label": y.whole_labels}, attrs)[3:]

    add_evaluator(name_for(name, "chunk_evaluator"), [input, label], measure, _Chunks)


_KEYS = ("error", "deletion_error", "insertion_error", "substitution_error", "sequence_error")


def _transcript(scores: np.ndarray) -> np.ndarray:
    path = scores.argmax(1)
    return path[(path != scores.shape[1] - 1) & (np.diff(path, prepend=-1) != 0)]


def _distances(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Returns the edit distances between all prefixes of the two sequences.

    Each entry is computed minus its column index, which turns a run of insertions into a running minimum.
    """
    table = np.zeros((len(true) + 1, len(predicted) + 1), np.int32)
    for above, row, matches in zip(table, table[1:], true[:, None] == predicted):
        row[:] = above + 1
        np.minimum(row[1:], above[:-1] - matches, out=row[1:])
        np.minimum.accumulate(row, out=row)
    return table + np.arange(len(predicted) + 1)


def _edits(true: np.ndarray, predicted: np.ndarray) -> tuple[int, int, int]:
    """Counts deletions, insertions and substitutions.

    It traces back from the end and breaks ties as v2 does: a diagonal step first, then a deletion.
    """
    table, row, column = _distances(true, predicted), len(true), len(predicted)
    deleted = inserted = 0
    while row and column:
        here = table[row, column]
        if here - table[row - 1, column - 1] in (0, 1):
            row, column = row - 1, column - 1
        elif here > table[row - 1, column]:
            row, deleted = row - 1, deleted + 1
        else:
            column, inserted = column - 1, inserted + 1
    deleted, inserted = deleted + row, inserted + column
    return deleted, inserted, int(table[-1, -1]) - deleted - inserted


class _Edits:
    def __init__(self) -> None:
        self._totals, self._count = np.zeros(len(_KEYS)), 0

    def add(self, *measured: LoDTensor) -> None:
        inputs, labels = map(sequences_in, measured)
        if len(inputs) != len(labels):
            raise RunError(f"ctc_error's input has {len(inputs)} sequences, but its label has {len(labels)}")
        for predicted, true in zip(map(_transcript, inputs), labels):
            shares = np.divide(_edits(true.ravel(), predicted), max(len(true), len(predicted), 1))
            self._totals += [shares.sum(), *shares, shares.any()]
        self._count += len(labels)

    def metrics(self, name: str) -> dict[str, float]:
        return {f"{name}.{key}": total / max(self._count, 1) for key, total in zip(_KEYS, self._totals)}


def ctc_error(input: LayerOutput, label: LayerOutput, name: str | None = None) -> None:
    """Reports the edit distance between the greedy CTC decoding and the label, divided by the longer one's length.

    The blank is the last column.

    Differs: Where both are empty there is no error; v2 gave NaN.
    """

    def measure(x: LayerValue, y: LayerValue) -> list[Variable]:
        return [x.whole_sequences, y.whole_labels]

    add_evaluator(name_for(name, "ctc_error_evaluator"), [input, label], measure, _Edits)
