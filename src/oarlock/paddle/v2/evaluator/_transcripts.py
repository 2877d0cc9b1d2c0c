"""The edits that part a CTC model's greedy transcripts from their labels."""

from typing import Any

import numpy as np

from oarlock.errors import RunError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._evaluation import evaluate
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.evaluator._rows import sequences_in

__all__ = ["ctc_error"]

_KEYS = ("error", "deletion_error", "insertion_error", "substitution_error", "sequence_error")


def _transcript(scores: np.ndarray) -> np.ndarray:
    path = scores.argmax(1)
    return path[(path != scores.shape[1] - 1) & (np.diff(path, prepend=-1) != 0)]


def _distances(true: np.ndarray, heard: np.ndarray) -> np.ndarray:
    """Between all prefixes. Less its column, a run of insertions is a running minimum."""
    table = np.zeros((len(true) + 1, len(heard) + 1), np.int32)
    for above, row, matches in zip(table, table[1:], true[:, None] == heard):
        row[:] = above + 1
        np.minimum(row[1:], above[:-1] - matches, out=row[1:])
        np.minimum.accumulate(row, out=row)
    return table + np.arange(len(heard) + 1)


def _edits(true: np.ndarray, heard: np.ndarray) -> tuple[int, int, int]:
    """Deletions, insertions and substitutions. From the end, v2 prefers to step in both, and then to delete."""
    table, row, column = _distances(true, heard), len(true), len(heard)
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

    def add(self, *measured: Any) -> None:
        inputs, labels = map(sequences_in, measured)
        if len(inputs) != len(labels):
            raise RunError(f"ctc_error's input has {len(inputs)} sequences, but its label has {len(labels)}")
        for heard, true in zip(map(_transcript, inputs), labels):
            shares = np.divide(_edits(true.ravel(), heard), max(len(true), len(heard), 1))
            self._totals += [shares.sum(), *shares, shares.any()]
        self._count += len(labels)

    def metrics(self, name: str) -> dict[str, float]:
        return {f"{name}.{key}": total / max(self._count, 1) for key, total in zip(_KEYS, self._totals)}


def ctc_error(input: LayerOutput, label: LayerOutput, name: str | None = None) -> None:
    """The blank is the last column. Each sequence's edits are divided by the longer of its transcript and its label.

    Differs: Where both are empty there is no error; v2 gave NaN.
    """

    def measure(x: Signal, y: Signal) -> list[Variable]:
        return [x.whole_sequences, y.whole_labels]

    evaluate(name_for(name, "ctc_error_evaluator"), [input, label], measure, _Edits)
