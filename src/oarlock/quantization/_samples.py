"""Keeps some of the inputs that a prepared model is run on, for `convert` to judge by."""

from collections.abc import Collection, Mapping

import numpy as np

Feed = Mapping[str, object]

_MOST_BATCHES, _MOST_BYTES = 32, 8 << 20


class Samples:
    """Keeps batches that span the run: every one at first, then every second, every fourth and so on."""

    def __init__(self, named: Collection[str] = (), trained: Collection[str] = ()) -> None:
        """`convert` leaves alone the weights that are `named` in the settings, or `trained` with rounding."""
        self.named, self.trained = named, trained
        self.feeds: list[Feed] = []
        self._seen, self._stride = 0, 1

    def add(self, feed: Feed) -> None:
        """Offers a batch, which the caller must not change afterwards."""
        if self._seen % self._stride == 0:
            self.feeds.append(feed)
            size = sum(np.asarray(value).nbytes for value in feed.values())
            if len(self.feeds) > min(_MOST_BATCHES, max(1, _MOST_BYTES // (size or 1))):
                self.feeds, self._stride = self.feeds[::2], self._stride * 2
        self._seen += 1
