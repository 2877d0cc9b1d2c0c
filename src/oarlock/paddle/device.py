"""Choosing where 2.x programs run. Of Paddle's kinds of hardware, only CPUs and CUDA devices exist here."""

from oarlock.frontend.places import get_device, is_compiled_with_cuda, set_device

__all__ = [
    "get_cudnn_version", "get_device", "is_compiled_with_cinn", "is_compiled_with_cuda", "is_compiled_with_ipu",
    "is_compiled_with_mlu", "is_compiled_with_npu", "is_compiled_with_rocm", "is_compiled_with_xpu", "set_device",
]  # fmt: skip


def get_cudnn_version() -> None:
    """Differs: always None, since PyTorch chooses the GPU's libraries."""


def _absent() -> bool:
    return False


is_compiled_with_cinn = is_compiled_with_ipu = is_compiled_with_mlu = _absent
is_compiled_with_npu = is_compiled_with_rocm = is_compiled_with_xpu = _absent
