"""Choosing where 2.x programs run. Of Paddle's kinds of hardware, only CPUs and CUDA devices exist here."""

import re

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import current_builder
from oarlock.paddle.fluid._places import CPUPlace, CUDAPlace, Place, default_place, device_of, is_compiled_with_cuda

__all__ = [
    "get_cudnn_version", "get_device", "is_compiled_with_cinn", "is_compiled_with_cuda", "is_compiled_with_ipu",
    "is_compiled_with_mlu", "is_compiled_with_npu", "is_compiled_with_rocm", "is_compiled_with_xpu", "set_device",
]  # fmt: skip

_chosen: Place | None = None


def _chosen_place() -> Place:
    return _chosen or default_place()


def _place_named(device: str | Place) -> Place:
    if not isinstance(device, str):
        device_of(device)
        return device
    if (match := re.fullmatch(r"cpu|(gpu)(?::(\d+))?", device.lower())) is None:
        raise ArgumentError(f"the device must be 'cpu', 'gpu' or such as 'gpu:0', but got {device!r}")
    return CUDAPlace(int(match[2] or 0)) if match[1] else CPUPlace()


def set_device(device: str) -> Place:
    """Tensors made from now on are on this device."""
    global _chosen
    _chosen = _place_named(device)
    if (move := getattr(current_builder(), "move_to", None)) is not None:
        move(_chosen)
    return _chosen


def get_device() -> str:
    place = getattr(current_builder(), "_expected_place", None) or _chosen_place()
    return f"gpu:{place.device_id}" if isinstance(place, CUDAPlace) else "cpu"


def get_cudnn_version() -> None:
    """Differs: always None, since PyTorch chooses the GPU's libraries."""


def _absent() -> bool:
    return False


is_compiled_with_cinn = is_compiled_with_ipu = is_compiled_with_mlu = _absent
is_compiled_with_npu = is_compiled_with_rocm = is_compiled_with_xpu = _absent
