"""The names for XPU, NPU, MLU and IPU. They raise what a Paddle built without that hardware raises."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import NoReturn

from oarlock.errors import ArgumentError, ArgumentTypeError, OarlockError, RunError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.layers.common import named
from oarlock.ir.program import Program
from oarlock.runtime.scope import Scope

__all__ = [
    "IpuCompiledProgram", "IpuStrategy", "ipu_shard_guard", "mlu_places", "npu_places", "set_ipu_shard", "xpu_places",
]  # fmt: skip


class MissingHardwareError(OarlockError, AssertionError):
    """Places were asked for on a kind of device that oarlock does not run on."""


def _needs(user: str, hardware: str) -> str:
    return f"{user} needs an {hardware}, and oarlock is not compiled with {hardware} support"


def _places(hardware: str) -> Callable[..., NoReturn]:
    name = f"{hardware.lower()}_places"

    def places(device_ids: Iterable[int] | None = None) -> NoReturn:
        """Raises: Always, as in a Paddle built without this hardware."""
        raise MissingHardwareError(_needs(name, hardware), "Use cpu_places() or cuda_places().")

    return named(name, places)


xpu_places, npu_places, mlu_places = map(_places, ("XPU", "NPU", "MLU"))


class IpuStrategy:
    """Raises: Always, as in a Paddle built without IPU support."""

    def __init__(self) -> None:
        raise RunError(_needs("IpuStrategy", "IPU"))


class IpuCompiledProgram:
    """Raises: Always, as in a Paddle built without IPU support."""

    def __init__(
        self, program: Program | None = None, scope: Scope | None = None, ipu_strategy: IpuStrategy | None = None
    ) -> None:
        raise ArgumentError(_needs("IpuCompiledProgram", "IPU"))


@contextlib.contextmanager
def ipu_shard_guard(index: int = -1, stage: int = -1) -> Iterator[None]:
    """Raises: On entry, as in a Paddle built without IPU support."""
    raise ArgumentError(_needs("ipu_shard_guard", "IPU"))
    yield


def set_ipu_shard(call_func: Callable[..., object], index: int = -1, stage: int = -1) -> Callable[..., object]:
    """Makes a function or a layer run inside `ipu_shard_guard`.

    Raises: When the result is called, as in a Paddle built without IPU support.
    """
    if not callable(call_func):
        raise ArgumentTypeError(f"set_ipu_shard takes a Layer or a function, but got {type(call_func).__name__}")
    guard = ipu_shard_guard(index, stage)
    if not isinstance(call_func, Layer):
        return guard(call_func)
    call_func.forward = guard(call_func.forward)  # type: ignore[method-assign]
    return call_func
