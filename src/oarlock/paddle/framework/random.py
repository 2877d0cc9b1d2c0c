"""Seeds, and the state of the random generators."""

import secrets
from collections.abc import Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.places import get_cuda_device_count, get_device
from oarlock.ir.defaults import default_main_program, default_startup_program
from oarlock.kernels.tensor import generator
from oarlock.kernels.tensor.generator import GeneratorState

__all__ = ["get_cuda_rng_state", "get_rng_state", "seed", "set_cuda_rng_state", "set_rng_state"]


class Generator:
    """The CPU's generator. A process has one, which every such object stands for."""

    def manual_seed(self, seed: int) -> "Generator":
        generator.seed_stream(int(seed))
        return self

    def seed(self) -> int:
        """Takes a random seed, and returns it."""
        return self.manual_seed(secrets.randbits(53)).initial_seed()

    def initial_seed(self) -> int:
        return generator.current_seed()

    def get_state(self) -> GeneratorState:
        return generator.get_state()

    def set_state(self, state: GeneratorState) -> None:
        if not (isinstance(state, (tuple, list)) and len(state) == len(GeneratorState._fields)):
            raise ArgumentTypeError(f"expected the state of the CPU's generator, but got {type(state).__name__}")
        generator.set_state(GeneratorState(*state))


def seed(seed: int) -> Generator:
    """Makes the random operators on the CPU draw the numbers that Paddle draws for this seed.

    Differs: On a GPU the numbers repeat, but are not Paddle's.
    """
    return Generator().manual_seed(seed)


default_cpu_generator = Generator


def _manual_program_seed(seed: int) -> None:
    """Sets the `random_seed` of the default programs and of every later one."""
    default_main_program().global_seed(seed)
    default_startup_program().random_seed = seed


def get_cuda_rng_state() -> list[np.ndarray]:
    """A state for each GPU."""
    return generator.get_cuda_states()


def set_cuda_rng_state(state_list: Sequence[np.ndarray]) -> None:
    if len(state_list) != (count := get_cuda_device_count()):
        raise ArgumentError(f"there are {count} GPUs, but {len(state_list)} states")
    generator.set_cuda_states(list(state_list))


def _is_gpu(device: str | None) -> bool:
    kind = (device or get_device()).partition(":")[0]
    if kind not in ("cpu", "gpu"):
        raise ArgumentError(f"device must be cpu or gpu, but got {device!r}")
    return kind == "gpu" and get_cuda_device_count() > 0


def get_rng_state(device: str | None = None) -> list[GeneratorState] | list[np.ndarray]:
    """A state for each generator of a kind of device, by default the current one."""
    return get_cuda_rng_state() if _is_gpu(device) else [generator.get_state()]


def set_rng_state(state_list: Sequence[GeneratorState] | Sequence[np.ndarray], device: str | None = None) -> None:
    if _is_gpu(device):
        set_cuda_rng_state(state_list)  # type: ignore[arg-type]
    elif len(state_list) != 1:
        raise ArgumentError(f"the CPU has one generator, but got {len(state_list)} states")
    else:
        Generator().set_state(state_list[0])  # type: ignore[arg-type]
