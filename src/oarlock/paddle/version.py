"""The version of the release being emulated."""

from oarlock import settings
from oarlock.runtime import gpus

rc = "0"
istaged = True
commit = "oarlock"  # scripts log it
with_mkl = "ON"
xpu_version = xpu_xccl_version = cinn_version = "False"  # Paddle's word for a part that it was built without


def cuda() -> str:
    return gpus.library_versions()[0] or "False"


def cudnn() -> str:
    return gpus.library_versions()[1] or "False"


def mkl() -> str:
    return with_mkl


def xpu() -> str:
    return xpu_version


xpu_xccl = cinn = xpu


def show() -> None:
    for name in ("full_version", "major", "minor", "patch"):
        print(f"{name}: {__getattr__(name)}")
    print(f"rc: {rc}\ncuda: {cuda()}\ncudnn: {cudnn()}")


def __getattr__(name: str) -> str:
    if name in ("cuda_version", "cudnn_version"):
        return cuda() if name == "cuda_version" else cudnn()
    version = settings.current().release.version
    parts = dict(zip(("full_version", "major", "minor", "patch"), (version, *version.split("."))))
    if name not in parts:
        raise AttributeError(f"module 'paddle.version' has no attribute {name!r}")
    return parts[name]
