"""Numbered checkpoints, in the layout of Paddle 0.14."""

import re
import shutil
from pathlib import Path

from oarlock.storage.folder import SUCCESS, finish_interrupted

MODEL = "__model__"


def name_of(serial: int) -> str:
    return f"checkpoint_{serial}"


def serials(root: Path) -> list[int]:
    """In rising order, complete or not."""
    finish_interrupted(root)
    found = (
        re.fullmatch("checkpoint_(0|[1-9][0-9]*)", path.name) for path in root.glob("checkpoint_*/") if path.is_dir()
    )
    return sorted(int(match[1]) for match in found if match)


def complete_serials(root: Path) -> list[int]:
    return [serial for serial in serials(root) if (root / name_of(serial) / MODEL / SUCCESS).is_file()]


def keep_latest(root: Path, count: int) -> None:
    """Deletes what is older than the latest complete checkpoints, of which at least one stays."""
    kept = complete_serials(root)[-max(count, 1) :]
    for serial in serials(root):
        if kept and serial < kept[0]:
            delete(root, serial)


def delete(root: Path, serial: int) -> None:
    folder = root / name_of(serial)
    if folder.is_symlink():
        folder.unlink()
        return
    (folder / MODEL / SUCCESS).unlink(missing_ok=True)  # first, so that half a checkpoint never passes for a whole one
    shutil.rmtree(folder, ignore_errors=True)  # another trainer may be deleting it too
