"""Places: where a program asks to run. The `device` setting overrules them."""

from dataclasses import dataclass

from oarlock import settings
from oarlock.errors import ArgumentTypeError, RunError
from oarlock.runtime.executor import cuda_device_count


@dataclass(frozen=True)
class CPUPlace:
    def __str__(self) -> str:
        return "CPUPlace"


@dataclass(frozen=True)
class CUDAPinnedPlace:
    def __str__(self) -> str:
        return "CUDAPinnedPlace"


@dataclass(init=False, unsafe_hash=True)
class CUDAPlace:
    device_id: int

    def __init__(self, device_id: int) -> None:
        self.device_id = device_id
        device_of(self)

    def __str__(self) -> str:
        return f"CUDAPlace({self.device_id})"


Place = CPUPlace | CUDAPinnedPlace | CUDAPlace


def device_of(place: Place) -> str:
    if not isinstance(place, (CPUPlace, CUDAPinnedPlace, CUDAPlace)):
        raise ArgumentTypeError(f"expected a place such as fluid.CPUPlace(), but got {place!r}")
    wanted = settings.current().device or ("cuda" if isinstance(place, CUDAPlace) else "cpu")
    if wanted == "cpu":
        return "cpu"
    index, count = getattr(place, "device_id", 0), cuda_device_count()
    if not 0 <= index < count:
        raise RunError(
            f"GPU {index} was asked for, but PyTorch sees {count or 'none'}",
            "To run on the CPU, use `oarlock run --device cpu`, or call oarlock.configure(device='cpu').",
        )
    return f"cuda:{index}"


def get_cuda_device_count() -> int:
    """With the device set to the CPU, one CUDAPlace works, so that a script's own check for a GPU lets it go on."""
    return 1 if settings.current().device == "cpu" else cuda_device_count()


def is_compiled_with_cuda() -> bool:
    return get_cuda_device_count() > 0
