"""For each row of a batch of sequences, the window of rows around it."""

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oarlock.kernels.sequence.ragged import Sequences, ranges

# Windows are several times the size of their rows. This many at a time stay in the cache until they are used.
BLOCK_ROWS = 2048


class _Block(NamedTuple):
    first: int
    rows: int
    outside: Tensor  # the entries of its windows that lie outside their own sequence
    padding_rows: Tensor  # for each of those, the row of learned padding that stands there


class Context:
    """Windows of `length` rows that begin `start` rows after their own.

    They slide over the whole batch as if it were one sequence, and then the few entries that cross a border are
    overwritten. Learned padding has `before` rows for what precedes a sequence, then `after` for what follows it.
    """

    def __init__(self, sequences: Sequences, start: int, length: int) -> None:
        self.rows, self.length = sequences.rows, length
        self.before, self.after = max(-start, 0), max(start + length - 1, 0)
        self._skipped = max(start, 0)
        columns = []
        for column, shift in enumerate(range(start, start + length)):
            counts = np.minimum(sequences.lengths, abs(shift))
            firsts = sequences.offsets[:-1] if shift < 0 else sequences.offsets[1:] - counts
            beyond = ranges(np.full_like(counts, shift) - (counts if shift > 0 else 0), counts)
            columns.append((ranges(firsts, counts) * length + column, beyond + self.before))
        outside, padding_rows = map(np.concatenate, zip(*columns))
        order = np.argsort(outside, kind="stable")
        firsts = np.arange(0, max(self.rows, 1), BLOCK_ROWS)
        self._blocks = [
            _Block(
                first,
                min(BLOCK_ROWS, self.rows - first),
                sequences.tensor(outside[part] - first * length),
                sequences.tensor(padding_rows[part]),
            )
            for first, part in zip(firsts.tolist(), np.split(order, outside[order].searchsorted(firsts[1:] * length)))
        ]

    def windows(self, x: Tensor, padding: Tensor | float = 0) -> Iterator[Tensor]:
        """Gathers the windows of a [rows, width] matrix, in one or more blocks of [BLOCK_ROWS, length * width]."""
        width = x.shape[1]
        extended = torch.constant_pad_nd(x, (0, 0, self.before, self.after + 1))[self._skipped :]
        overlapping = extended.reshape(-1).unfold(0, self.length * width, width)
        for first, rows, outside, padding_rows in self._blocks:
            entries = overlapping[first : first + rows].clone(memory_format=torch.contiguous_format).view(-1, width)
            if isinstance(padding, Tensor):
                entries.index_copy_(0, outside, padding.index_select(0, padding_rows))
            else:
                entries.index_fill_(0, outside, padding)
            yield entries.view(rows, self.length * width)

    def pull_back(self, x: Tensor, d_windows: Iterable[Tensor], learned: bool) -> tuple[Tensor, Tensor]:
        """The gradients of `windows` for x and, if that is `learned`, for the padding. It overwrites `d_windows`."""
        width = x.shape[1]
        d_extended = x.new_zeros(self.before + self.rows + self.after, width)
        d_padding = x.new_zeros(self.before + self.after, width)
        for (first, rows, outside, padding_rows), block in zip(self._blocks, d_windows, strict=True):
            entries = block.view(-1, width)
            if learned:
                d_padding.index_add_(0, padding_rows, entries.index_select(0, outside))
            by_column = entries.index_fill_(0, outside, 0).view(rows, self.length, width)
            for column in range(self.length):
                d_extended.narrow(0, self._skipped + first + column, rows).add_(by_column[:, column])
        return d_extended.narrow(0, self.before, self.rows), d_padding


context_of = functools.lru_cache(maxsize=16)(Context)
