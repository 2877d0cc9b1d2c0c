"""Saving and loading variables, in a file each or in one combined file."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError, FormatError, MismatchError
from oarlock.frontend.execution.compiled_program import CompiledProgram
from oarlock.frontend.execution.executor import Executor
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import default_main_program
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Parameter, Variable
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.scope import global_scope
from oarlock.runtime.weights import as_stored, cells_of, install
from oarlock.storage import folder, weights
from oarlock.storage.program_file import is_weight
from oarlock.storage.tensor_file import Stored, write_record

__all__ = [
    "get_parameter_value", "get_parameter_value_by_name", "get_program_parameter", "get_program_persistable_vars",
    "is_belong_to_optimizer", "is_parameter", "is_persistable", "load_params", "load_persistables", "load_vars",
    "save_params", "save_persistables", "save_vars",
]  # fmt: skip

Predicate = Callable[[Variable], object] | None


def is_parameter(var: Variable) -> bool:
    return isinstance(var, Parameter)


def is_persistable(var: Variable) -> bool:
    return is_weight(var)


def is_belong_to_optimizer(var: Variable) -> bool:
    return is_weight(var) and not is_parameter(var) and not var.need_check_feed


def get_program_parameter(program: Program) -> list[Variable]:
    return list(filter(is_parameter, program.list_vars()))


def get_program_persistable_vars(program: Program) -> list[Variable]:
    return list(filter(is_persistable, program.list_vars()))


def get_parameter_value(para: Variable, executor: Executor) -> np.ndarray:
    return as_stored(cells_of(global_scope(), [para])[para.name]).array.copy()


def get_parameter_value_by_name(name: str, executor: Executor, program: Program | None = None) -> np.ndarray:
    return get_parameter_value(as_program(program).global_block().var(name), executor)


def as_program(program: Program | CompiledProgram | None) -> Program:
    if isinstance(program, CompiledProgram):
        return program._program
    if program is not None and not isinstance(program, Program):
        raise ArgumentTypeError(f"expected a Program, but got {type(program).__name__}")
    return program or default_main_program()


def by_name(variables: Iterable[Variable]) -> dict[str, Variable]:
    listed = list(variables)
    if not all(isinstance(each, Variable) for each in listed):
        raise ArgumentTypeError("expected a list of Variables")
    return {each.name: each for each in listed if each.type != VarType.RAW}


def _chosen(program: Program | None, given: Iterable[Variable] | None, predicate: Predicate) -> dict[str, Variable]:
    return by_name(filter(predicate, as_program(program).list_vars()) if given is None else given)


def chosen_to_save(program: Program | None, given: Iterable[Variable] | None, predicate: Predicate) -> list[Variable]:
    if not (variables := _chosen(program, given, predicate)):
        raise ArgumentError(f"there is nothing to save: {_why_none(program, given)}")
    return list(variables.values())


def _why_none(program: Program | None, given: Iterable[Variable] | None) -> str:
    if given is not None:
        return "vars is empty"
    if names := [each.name for each in get_program_persistable_vars(as_program(program))]:
        return f"the call chooses none of the program's persistables, which are {weights.some(names)}"
    return "the program has no weights; is it the right one?"


def _write(cells: Iterable[Cell], file: BinaryIO) -> None:
    for cell in cells:
        write_record(file, as_stored(cell))


def weight_writers(variables: Iterable[Variable], filename: str | None = None) -> dict[str, folder.Writer]:
    cells = cells_of(global_scope(), variables)
    groups = {filename: list(cells.values())} if filename and cells else {name: [cell] for name, cell in cells.items()}
    return {name: functools.partial(_write, group) for name, group in groups.items()}


def read_weights(
    locate: Callable[[str], Path], variables: Mapping[str, Variable], filename: str | None
) -> dict[str, Stored]:
    needed = {name: each for name, each in variables.items() if not each.is_optional}
    if not (filename and variables):
        present = {name: each for name, each in variables.items() if name in needed or locate(name).exists()}
        return weights.read_separate(locate, present)
    if len(needed) < len(variables):
        with contextlib.suppress(MismatchError, FormatError):
            return weights.read_combined(locate(filename), variables)
    return weights.read_combined(locate(filename), needed)


def _location(dirname: PathLike | None, filename: PathLike | bytes | None) -> tuple[Path, str | None]:
    """Returns the folder and the combined file's name. `filename` may itself include folders."""
    if filename is None:
        assert dirname is not None
        return folder.as_path(dirname), None
    path = folder.as_path(dirname or "") / folder.as_path(filename)
    return path.parent, path.name


def save_vars(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate = None,
    filename: PathLike | None = None,
) -> bytes | None:
    """Saves `vars`, or else the program's variables that `predicate` accepts. With no path, returns them as bytes."""
    variables = chosen_to_save(main_program, vars, predicate)
    if dirname is None and filename is None:
        buffer = io.BytesIO()
        _write(cells_of(global_scope(), variables).values(), buffer)
        return buffer.getvalue()
    where, combined = _location(dirname, filename)
    folder.save_files(where, weight_writers(variables, combined))
    return None


def load_vars(
    executor: Executor | None,
    dirname: PathLike | None,
    main_program: Program | None = None,
    vars: Iterable[Variable] | None = None,
    predicate: Predicate = None,
    filename: PathLike | bytes | None = None,
) -> None:
    """Loads what `save_vars` saved. With no `dirname`, `filename` may be the bytes that it returned."""
    if dirname is None and filename is None:
        raise ArgumentError("load_vars needs a dirname, or the saved bytes as filename")
    if dirname is None and isinstance(filename, bytes):
        install(global_scope(), weights.read_combined(filename, _chosen(main_program, vars, predicate)))
        return
    where, combined = _location(dirname, filename)
    folder.finish_interrupted(where)  # before a predicate looks at which files there are
    variables = _chosen(main_program, vars, predicate)
    if not variables and where.is_dir():
        there = weights.some(folder.file_names(where)) or "nothing"
        raise MismatchError(f"no weight would be loaded: {_why_none(main_program, vars)}", f"{where} has {there}.")
    install(global_scope(), folder.read(where, lambda locate: read_weights(locate, variables, combined)))


def save_params(
    executor: Executor, dirname: PathLike | None, main_program: Program | None = None, filename: PathLike | None = None
) -> bytes | None:
    """Saves the parameters, batch-norm statistics among them, but no optimizer state."""
    return save_vars(executor, dirname, main_program, None, is_parameter, filename)


def save_persistables(
    executor: Executor, dirname: PathLike | None, main_program: Program | None = None, filename: PathLike | None = None
) -> bytes | None:
    """Saves everything needed to resume training: the parameters and the optimizer's state."""
    return save_vars(executor, dirname, main_program, None, is_persistable, filename)


def load_params(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    filename: PathLike | bytes | None = None,
) -> None:
    load_vars(executor, dirname, main_program, None, is_parameter, filename)


def load_persistables(
    executor: Executor,
    dirname: PathLike | None,
    main_program: Program | None = None,
    filename: PathLike | bytes | None = None,
) -> None:
    load_vars(executor, dirname, main_program, None, is_persistable, filename)
