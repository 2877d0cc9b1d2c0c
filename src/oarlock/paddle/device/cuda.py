"""The GPUs' memory, properties and streams. With no GPU in use, the amounts of memory are 0."""

from oarlock.frontend.places import device_of
from oarlock.frontend.places import get_cuda_device_count as device_count
from oarlock.paddle.device import _streams
from oarlock.paddle.device._streams import Device, Stream, current_stream, stream_guard, synchronize
from oarlock.runtime import gpus
from oarlock.runtime.gpus import empty_cache

__all__ = [
    "Event", "Stream", "current_stream", "device_count", "empty_cache", "get_device_capability", "get_device_name",
    "get_device_properties", "max_memory_allocated", "max_memory_reserved", "memory_allocated", "memory_reserved",
    "stream_guard", "synchronize",
]  # fmt: skip


class Event(_streams.Event):
    """A point in a stream of the current device."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> None:
        super().__init__(None, enable_timing, blocking, interprocess)


def _named(device: Device) -> str:
    return device_of(_streams.place_of(device))


def memory_allocated(device: Device = None) -> int:
    return gpus.memory(_named(device), "allocated_bytes.all.current")


def max_memory_allocated(device: Device = None) -> int:
    return gpus.memory(_named(device), "allocated_bytes.all.peak")


def memory_reserved(device: Device = None) -> int:
    return gpus.memory(_named(device), "reserved_bytes.all.current")


def max_memory_reserved(device: Device = None) -> int:
    return gpus.memory(_named(device), "reserved_bytes.all.peak")


def get_device_properties(device: Device = None) -> gpus.Properties:
    """Differs: where the program runs on the CPU, it describes that."""
    return gpus.properties(_named(device))


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: Device = None) -> tuple[int, int]:
    found = get_device_properties(device)
    return found.major, found.minor
