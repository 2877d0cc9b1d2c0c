"""The numbered checkpoints of 1.8's collective fleet."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from oarlock.errors import FormatError, MissingFileError, UnsupportedError
from oarlock.frontend.saving.variables import as_program, by_name, chosen_to_save, weight_writers
from oarlock.interrupts import uninterrupted
from oarlock.ir.aliases import PathLike
from oarlock.ir.program import Program
from oarlock.runtime.scope import global_scope
from oarlock.runtime.weights import install
from oarlock.storage import folder
from oarlock.storage.program_file import is_weight
from oarlock.storage.tensor_file import Stored
from oarlock.storage.weights import read_combined

_PREFIX, _WEIGHTS, _STATUS = "__paddle_fleet_checkpoint__", "_paddle_fleet_param__", "fleet_train_status"


@dataclass(init=False)
class TrainStatus:
    """Records the last completed epoch."""

    _epoch_no: int

    def __init__(self, epoch_no: int = -1) -> None:
        self._epoch_no = epoch_no

    def next(self) -> int:
        return self._epoch_no + 1


def local_root(path: PathLike, fs: object) -> Path:
    if fs is not None and type(fs).__name__ != "LocalFS":
        raise UnsupportedError(f"checkpoints go to a mounted folder only, not through {type(fs).__name__}")
    return folder.as_path(path)


def _serials(root: Path) -> list[int]:
    folder.finish_interrupted(root)
    found = (re.fullmatch(rf"{_PREFIX}\.(0|[1-9][0-9]*)", each.name) for each in root.glob(f"{_PREFIX}.*"))
    return sorted(int(match[1]) for match in found if match)


@uninterrupted
def save(root: Path, program: Program | None, status: TrainStatus) -> None:
    writers = weight_writers(chosen_to_save(program, None, is_weight), _WEIGHTS)
    writers[_STATUS] = lambda file: file.write(json.dumps({"epoch_no": int(status._epoch_no)}).encode())
    serial = max(_serials(root), default=-1) + 1
    folder.save_files(root, {f"{_PREFIX}.{serial}/{name}": writer for name, writer in writers.items()})


def load(root: Path, program: Program | None, required: bool) -> TrainStatus | None:
    if not _serials(root):
        if required:
            raise MissingFileError(f"there is no checkpoint in {root}")
        return None
    variables = by_name(filter(is_weight, as_program(program).list_vars()))

    def read(locate: folder.Snapshot) -> tuple[TrainStatus, dict[str, Stored]]:
        latest = f"{_PREFIX}.{_serials(root)[-1]}"  # listed again, in case another process has saved since
        try:
            status = TrainStatus(int(json.loads(locate(f"{latest}/{_STATUS}").read_bytes())["epoch_no"]))
        except (OSError, ValueError, KeyError, TypeError):
            raise FormatError(f"{root / latest / _STATUS} is missing or holds no epoch_no") from None
        return status, read_combined(locate(f"{latest}/{_WEIGHTS}"), variables)

    status, loaded = folder.read(root, read)
    install(global_scope(), loaded)
    return status


def keep_latest(root: Path, count: int) -> None:
    for serial in _serials(root)[: -max(count, 1)]:
        shutil.rmtree(root / f"{_PREFIX}.{serial}", ignore_errors=True)  # another worker may be deleting it too
