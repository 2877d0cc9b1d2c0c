"""Choosing where 2.x programs run. Of Paddle's kinds of hardware, only CPUs and CUDA devices exist here."""

from oarlock.frontend.places import get_device, is_compiled_with_cuda, set_device
from oarlock.paddle.device import cuda
from oarlock.paddle.device._streams import Event, Stream, current_stream, set_stream, stream_guard, synchronize
from oarlock.runtime import gpus

__all__ = [
    "Event", "Stream", "current_stream", "get_all_custom_device_type", "get_all_device_type",
    "get_available_custom_device", "get_available_device", "get_cudnn_version", "get_device", "is_compiled_with_cinn",
    "is_compiled_with_cuda", "is_compiled_with_custom_device", "is_compiled_with_distribute", "is_compiled_with_ipu",
    "is_compiled_with_mlu", "is_compiled_with_npu", "is_compiled_with_rocm", "is_compiled_with_xpu", "set_device",
    "set_stream", "stream_guard", "synchronize",
]  # fmt: skip


def get_cudnn_version() -> int | None:
    """Returns a number such as 9102 for cuDNN 9.1.2, or None with no GPU."""
    if (version := gpus.library_versions()[1]) is None:
        return None
    major, minor, patch = map(int, version.split("."))
    return major * 1000 + minor * 100 + patch


def get_all_device_type() -> list[str]:
    """Lists the kinds of accelerator. As in Paddle, the CPU is not among them."""
    return ["gpu"] * is_compiled_with_cuda()


def get_available_device() -> list[str]:
    return [f"gpu:{index}" for index in range(cuda.device_count())]


def get_all_custom_device_type() -> list[str]:
    return []


get_available_custom_device = get_all_custom_device_type


def is_compiled_with_custom_device(device_type: str) -> bool:
    return False


def is_compiled_with_distribute() -> bool:
    return True


def _absent() -> bool:
    return False


is_compiled_with_cinn = is_compiled_with_ipu = is_compiled_with_mlu = _absent
is_compiled_with_npu = is_compiled_with_rocm = is_compiled_with_xpu = _absent
