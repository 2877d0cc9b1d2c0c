"""A lock on a folder, which lets one save at a time write there, also across machines."""

import contextlib
import errno
import os
import time
from collections.abc import Iterator
from pathlib import Path

from oarlock.interrupts import Hold

OWN = ".oarlock-"  # how the names of oarlock's own files in a model's folder begin
LOCK = f"{OWN}lock"
_PAUSE = 0.01  # seconds


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the lock. Signal handlers are deferred meanwhile, since one that saves would deadlock."""
    while True:
        with Hold() as hold:
            hold.begin(ctrl_c=False)
            with _attempt(folder / LOCK) as is_ours:
                if is_ours:
                    yield
                    return
        time.sleep(_PAUSE)


@contextlib.contextmanager
def _attempt(path: Path) -> Iterator[bool]:
    """Tries once to take the lock. Its file is deleted on release, or Paddle would load it as a weight."""
    import filelock

    with contextlib.ExitStack() as stack:
        if os.name == "nt":  # which deletes a file only once nobody has it open
            stack.callback(_remove, path)
        if (descriptor := _open(path)) is None:
            yield False
            return
        stack.callback(os.close, descriptor)
        is_free = True
        with contextlib.suppress(OSError):  # some network file systems have no locks
            if is_free := filelock.lock_descriptor(descriptor, blocking=False):
                stack.callback(filelock.unlock_descriptor, descriptor)  # closing is not enough after a fork
        if is_ours := is_free and _still_names(path, descriptor):
            stack.callback(_remove, path)
        yield is_ours


def _open(path: Path) -> int | None:
    """Creates the file, then opens it: in a folder such as /tmp, O_CREAT fails on another user's file."""
    with contextlib.suppress(FileExistsError):
        path.touch(exist_ok=False)
        with contextlib.suppress(OSError):
            path.chmod(0o666)
    with contextlib.suppress(FileNotFoundError):
        return os.open(path, os.O_RDWR | getattr(os, "O_NOFOLLOW", 0))
    return None


def _still_names(path: Path, descriptor: int) -> bool:
    """Whether the path is still this open file, which the last holder may have deleted. NFS caches `stat`."""
    try:
        with path.open("rb") as again:
            return os.path.sameopenfile(again.fileno(), descriptor)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
        return False


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
