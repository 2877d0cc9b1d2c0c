"""The process's source of random numbers: torch's, or once `paddle.seed` has been called the stream of Paddle 2."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from oarlock.kernels.tensor.twister import Twister

_stream: Twister | None = None
_seed = 0


class GeneratorState(NamedTuple):
    seed: int
    words: np.ndarray | None
    torch_state: np.ndarray

    def current_seed(self) -> int:
        return self.seed


def stream_for(device: torch.device, seed: int = 0) -> Twister | None:
    """An operator's own stream if it has a seed. Otherwise the shared one, or None where torch draws."""
    if seed:
        return Twister.seeded(seed)
    return _stream if device.type == "cpu" else None


def seed_generators(seed: int) -> None:
    """Seeds torch, and leaves all draws to it."""
    global _stream
    _stream = None
    torch.manual_seed(seed)


def seed_stream(seed: int) -> None:
    global _stream, _seed
    torch.manual_seed(seed % 2**64)
    _stream, _seed = Twister.from_sequence(seed), seed


def current_seed() -> int:
    return torch.initial_seed() if _stream is None else _seed


def get_state() -> GeneratorState:
    return GeneratorState(current_seed(), _stream.state() if _stream else None, torch.get_rng_state().numpy())


def set_state(state: GeneratorState) -> None:
    global _stream, _seed
    torch.set_rng_state(torch.tensor(state.torch_state))
    _stream, _seed = None if state.words is None else Twister(state.words), state.seed


def get_cuda_states() -> list[np.ndarray]:
    return [each.numpy() for each in torch.cuda.get_rng_state_all()]


def set_cuda_states(states: list[np.ndarray]) -> None:
    torch.cuda.set_rng_state_all(map(torch.tensor, states))


@contextlib.contextmanager
def replaying(state: GeneratorState, cuda_states: list[np.ndarray]) -> Iterator[None]:
    """Draws from an earlier state inside the block, and afterwards goes on as if it had not."""
    global _stream, _seed
    before = _stream, _seed
    with torch.random.fork_rng(range(len(cuda_states))):
        set_state(state)
        set_cuda_states(cuda_states)
        try:
            yield
        finally:
            _stream, _seed = before
