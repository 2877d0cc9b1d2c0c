"""For each row of a batch of sequences, the window of rows around it."""

import functools

import numpy as np
import torch
from torch import Tensor

from oarlock.kernels.ragged import Sequences, ranges


class Context:
    """Windows of `length` rows that begin `start` rows after their own.

    They slide over the whole batch as if it were one sequence. Then the few entries that lie `outside` their own
    sequence are overwritten.
    """

    def __init__(self, sequences: Sequences, start: int, length: int) -> None:
        self.start, self.length = start, length
        self.before, self.after = max(-start, 0), max(start + length - 1, 0)
        outside, padding_rows = [], []
        for column, shift in enumerate(range(start, start + length)):
            counts = np.minimum(sequences.lengths, abs(shift))
            firsts = sequences.offsets[:-1] if shift < 0 else sequences.offsets[1:] - counts
            outside.append(ranges(firsts, counts) * length + column)
            padding_rows.append(ranges(np.full_like(counts, shift) - (counts if shift > 0 else 0), counts))
        self.outside = sequences.tensor(np.concatenate(outside))
        # Learned padding has `before` rows for what precedes a sequence, then `after` rows for what follows it.
        self.padding_rows = sequences.tensor(np.concatenate(padding_rows) + self.before)

    def windows(self, x: Tensor, padding: Tensor | float = 0) -> Tensor:
        """[rows, width] to [rows, length * width]."""
        rows, width = x.shape
        extended = torch.constant_pad_nd(x, (0, 0, self.before, self.after + 1))[self.before + self.start :]
        windows = extended.reshape(-1).unfold(0, self.length * width, width)[:rows]
        entries = windows.clone(memory_format=torch.contiguous_format).view(rows * self.length, width)
        if isinstance(padding, Tensor):
            entries.index_copy_(0, self.outside, padding.index_select(0, self.padding_rows))
        else:
            entries.index_fill_(0, self.outside, padding)
        return entries.view(rows, self.length * width)

    def to_rows(self, d_windows: Tensor) -> Tensor:
        """The gradient of `windows` for x. It overwrites its argument."""
        rows, width = len(d_windows), d_windows.shape[1] // self.length
        entries = d_windows.view(-1, width).index_fill_(0, self.outside, 0).view(rows, self.length, width)
        extended = d_windows.new_zeros(self.before + rows + self.after, width)
        for column in range(self.length):
            extended.narrow(0, self.before + self.start + column, rows).add_(entries[:, column])
        return extended.narrow(0, self.before, rows)

    def to_padding(self, d_windows: Tensor) -> Tensor:
        """The gradient of `windows` for the learned padding."""
        entries = d_windows.view(-1, d_windows.shape[1] // self.length).index_select(0, self.outside)
        return entries.new_zeros(self.before + self.after, entries.shape[1]).index_add_(0, self.padding_rows, entries)


context_of = functools.lru_cache(maxsize=16)(Context)
