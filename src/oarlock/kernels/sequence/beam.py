"""v2's beam search, on the host. A score of -inf marks a place that holds no path."""

from typing import NamedTuple

import numpy as np


class Paths(NamedTuple):
    """Each sample's hypotheses, best first.

    Candidates are numbered across all steps, and a path is known by its last one.
    """

    scores: np.ndarray
    ends: np.ndarray

    @property
    def exist(self) -> np.ndarray:
        return self.scores > -np.inf

    def without(self, dropped: np.ndarray) -> "Paths":
        return Paths(np.where(dropped, -np.inf, self.scores), self.ends)

    def best(self, count: int) -> "Paths":
        order = np.argsort(-self.scores, axis=1, kind="stable")[:, :count]
        return Paths(*(np.take_along_axis(each, order, 1) for each in self))


class Step(NamedTuple):
    """One step's candidates: a row for each live path, and a column for each of its continuations."""

    before: np.ndarray  # the path's last proposal, or -1
    tokens: np.ndarray
    log_probabilities: np.ndarray


class Results(NamedTuple):
    """The finished hypotheses, a row for each, sample by sample. The tokens are those where `present` is true."""

    scores: np.ndarray  # [samples, results]
    present: np.ndarray
    tokens: np.ndarray
    log_probabilities: np.ndarray
    rows: np.ndarray  # where each token was proposed, among the rows of all steps


class Beam(NamedTuple):
    live: Paths
    finished: Paths
    lowest: np.ndarray  # of the finished scores that each sample has ever kept, and 0
    steps: tuple[Step, ...] = ()
    proposals: int = 0

    @classmethod
    def starting(cls, samples: int, size: int) -> "Beam":
        none = Paths(np.full((samples, size), -np.inf, np.float32), np.full((samples, size), -1))
        scores = none.scores.copy()
        scores[:, 0] = 0
        return cls(Paths(scores, none.ends), none, np.zeros(samples, np.float32))

    def advanced(self, tokens: np.ndarray, log_probabilities: np.ndarray, ending: np.ndarray) -> "Beam":
        asked, size = self.live.exist, self.live.scores.shape[1]

        def by_sample(values: np.ndarray, elsewhere: float) -> np.ndarray:
            spread = np.full((*asked.shape, values.shape[1]), elsewhere, values.dtype)
            spread[asked] = values
            return spread.reshape(len(asked), -1)

        numbers = self.proposals + np.arange(tokens.size).reshape(tokens.shape)
        scores = self.live.scores[asked][:, None] + log_probabilities
        proposed, ending = Paths(by_sample(scores, -np.inf), by_sample(numbers, -1)), by_sample(ending, False)
        live = proposed.without(ending).best(size)
        finished = Paths(*map(np.hstack, zip(self.finished, proposed.without(~ending))))

        worst_live = live.scores.min(1, keepdims=True, initial=np.inf, where=live.exist)
        finished = finished.without(live.exist[:, :1] & (finished.scores < worst_live))
        lowest = np.minimum(self.lowest, finished.scores.min(1, initial=0, where=finished.exist))
        finished = finished.best(size)
        settled = finished.exist[:, -1] & (lowest >= live.scores[:, 0])
        steps = (*self.steps, Step(self.live.ends[asked], tokens, log_probabilities))
        return Beam(live.without(settled[:, None]), finished, lowest, steps, self.proposals + tokens.size)

    def results(self, count: int) -> Results:
        before, tokens, log_probabilities = map(np.concatenate, zip(*self.steps))
        best, width = self.finished.best(count), tokens.shape[1]
        trail = [best.ends[best.exist]]
        while (trail[-1] >= 0).any():
            trail.append(np.where(trail[-1] >= 0, before[trail[-1] // width], -1))
        chosen = np.stack(trail[::-1], 1)
        return Results(best.scores, chosen >= 0, tokens.flat[chosen], log_probabilities.flat[chosen], chosen // width)
