"""The version of the release being emulated."""

from oarlock import settings

rc = "0"
istaged = True
commit = "oarlock"  # scripts log it


def show() -> None:
    print("full_version:", settings.current().release.version)


def __getattr__(name: str) -> str:
    version = settings.current().release.version
    parts = dict(zip(("full_version", "major", "minor", "patch"), (version, *version.split("."))))
    if name not in parts:
        raise AttributeError(f"module 'paddle.version' has no attribute {name!r}")
    return parts[name]
