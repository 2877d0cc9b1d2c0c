"""The edit distances of a whole ragged batch."""

import numpy as np

from oarlock.kernels.sequence.ragged import Sequences, inverse, ranges


def distances(tokens: np.ndarray, sequences: Sequences, targets: np.ndarray, references: Sequences) -> np.ndarray:
    """The edit distance of each pair.

    The current rows of all their tables share one array, longest first, so one step advances them all.
    """
    order = np.argsort(-sequences.lengths, kind="stable")
    widths = references.lengths[order] + 1
    ends, columns = widths.cumsum(), ranges(np.zeros_like(widths), widths)
    starts = np.repeat(sequences.offsets[order], widths)
    targets = np.concatenate([[0], targets])[ranges(references.offsets[order], widths)]
    far = sequences.longest + references.longest + 2
    barriers = np.where(columns == 0, far, 0)
    # Less this slope, any run of insertions is a running minimum, and none reaches into the next table.
    slope = columns + far * np.repeat(np.arange(sequences.count), widths)

    row, lasting = columns.copy(), sequences.count - np.bincount(sequences.lengths).cumsum()
    for time, size in enumerate(ends[lasting[: sequences.longest] - 1]):
        replaced = row[: size - 1] + (targets[1:size] != tokens[starts[1:size] + time]) + barriers[1:size]
        best = row[:size] + 1
        np.minimum(best[1:], replaced, out=best[1:])
        row[:size] = np.minimum.accumulate(best - slope[:size]) + slope[:size]
    return row[ends - 1][inverse(order)]
