"""The numbered checkpoints of Paddle 0.14."""

import contextlib
import re
import time
from collections.abc import Mapping
from pathlib import Path

from oarlock.errors import ArgumentError, warn
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.saving.variables import as_program, chosen_to_save, load_vars, weight_writers
from oarlock.interrupts import uninterrupted
from oarlock.ir.aliases import PathLike
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.storage import checkpoints, folder
from oarlock.storage.program_file import is_weight
from oarlock.storage.weights import some

__all__ = [
    "clean_checkpoint", "get_latest_checkpoint_serial", "load_checkpoint", "load_persist_vars_without_grad",
    "save_checkpoint", "save_persist_vars_without_grad",
]  # fmt: skip


def _is_checkpointed(variable: Variable) -> bool:
    return is_weight(variable) and "@GRAD" not in variable.name


def _text(value: object) -> folder.Writer:
    return lambda file: file.write(str(value).encode())


def _model_writers(program: Program | None) -> dict[str, folder.Writer]:
    if folder.SUCCESS in (writers := weight_writers(chosen_to_save(program, None, _is_checkpointed))):
        raise ArgumentError(f"a checkpoint cannot hold a variable named '{folder.SUCCESS}'")
    return {**writers, folder.SUCCESS: _text(time.ctime())}


def _root(checkpoint_dir: PathLike) -> Path:
    if checkpoint_dir is None:
        raise ArgumentError("checkpoint_dir must not be None")
    return folder.as_path(checkpoint_dir)


def save_persist_vars_without_grad(executor: Executor, dirname: PathLike, program: Program) -> None:
    """Writes `dirname/__model__/`."""
    folder.save_files(folder.as_path(dirname) / checkpoints.MODEL, _model_writers(program))


def load_persist_vars_without_grad(
    executor: Executor, dirname: PathLike, program: Program, has_model_dir: bool = False
) -> None:
    """Reads `dirname/__model__/` if `has_model_dir` is set, and otherwise `dirname` itself."""
    where = folder.as_path(dirname) / (checkpoints.MODEL if has_model_dir else "")
    folder.finish_interrupted(where)
    # Paddle took such names for the pieces that a parameter server holds, and did not save them.
    pieces = [each for each in as_program(program).list_vars() if re.search(r"\.block|\.trainer_", each.name)]
    lost = [each.name for each in filter(_is_checkpointed, pieces) if not (where / folder.inside(each.name)).exists()]
    load_vars(executor, where, program, predicate=lambda each: _is_checkpointed(each) and each.name not in lost)
    if lost:
        warn(f"{where} has no file for {some(lost)}, which kept its value")


def get_latest_checkpoint_serial(checkpoint_dir: PathLike) -> int:
    """Returns the highest serial number whose model is complete, or -1."""
    return max(checkpoints.complete_serials(folder.as_path(checkpoint_dir)), default=-1) if checkpoint_dir else -1


@uninterrupted
def save_checkpoint(
    executor: Executor,
    checkpoint_dir: PathLike,
    trainer_id: int,
    trainer_args: Mapping[str, object] | None = None,
    main_program: Program | None = None,
    max_num_checkpoints: int = 3,
) -> None:
    """Writes the next numbered checkpoint, and deletes old ones.

    It holds a file for each of `trainer_args` and, for trainer 0, the model.
    """
    root = _root(checkpoint_dir)
    notes = {
        **{str(key): _text(value) for key, value in (trainer_args or {}).items()},
        folder.SUCCESS: _text(time.ctime()),
    }
    parts = {f"trainer_{trainer_id}": notes, checkpoints.MODEL: _model_writers(main_program) if trainer_id == 0 else {}}
    serial = checkpoints.name_of(get_latest_checkpoint_serial(root) + 1)
    writers = {
        f"{serial}/{part}/{folder.inside(name)}": each for part, files in parts.items() for name, each in files.items()
    }
    folder.save_files(root, writers)
    checkpoints.keep_latest(root, max_num_checkpoints)


def load_checkpoint(executor: Executor, checkpoint_dir: PathLike, serial: int, main_program: Program) -> None:
    root = _root(checkpoint_dir)
    if serial is None or serial < 0:
        raise ArgumentError(
            f"serial must be 0 or more, but got {serial}; {root} has {checkpoints.complete_serials(root)}"
        )
    if main_program is None:
        raise ArgumentError("main_program must not be None")
    folder.finish_interrupted(root)
    load_persist_vars_without_grad(executor, root / checkpoints.name_of(serial), main_program, has_model_dir=True)


def clean_checkpoint(checkpoint_dir: PathLike, delete_dir: bool = False) -> None:
    """Deletes every checkpoint, and with `delete_dir` the folder too if nothing else is in it."""
    root = _root(checkpoint_dir)
    for serial in checkpoints.serials(root):
        checkpoints.delete(root, serial)
    if delete_dir:
        with contextlib.suppress(OSError):
            root.rmdir()
