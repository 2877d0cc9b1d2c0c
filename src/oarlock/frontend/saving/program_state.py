"""`fluid.save` and `fluid.load`: a program's state as pickles under one prefix."""

import contextlib
import functools
import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from oarlock.errors import ArgumentError, MismatchError, MissingFileError, warn
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.saving.variables import (
    as_program,
    by_name,
    get_program_persistable_vars,
    is_belong_to_optimizer,
    is_parameter,
    load_vars,
)
from oarlock.ir.aliases import PathLike
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.scope import global_scope
from oarlock.runtime.weights import as_saved, as_stored, cells_of, install
from oarlock.storage import folder, pickle_writer, state_file, weights
from oarlock.storage.source import Source, opened
from oarlock.storage.state_file import Entry
from oarlock.storage.tensor_file import Stored

__all__ = ["load", "load_program_state", "save", "set_program_state"]

_Result = TypeVar("_Result")
Saved = Mapping[str, tuple[Entry, str]]  # each array, with the file that holds it


def save(program: Program, model_path: PathLike) -> None:
    """Writes `.pdparams` (the parameters), `.pdopt` (the other persistables) and `.pdmodel` (the program)."""

    def write(cells: Mapping[str, Cell], file: BinaryIO) -> None:
        pickle_writer.write_value(file, cells, lambda each: as_stored(each).array if isinstance(each, Cell) else each)

    program, prefix = as_program(program), folder.as_prefix(model_path)
    # An empty program may be saved, unless the scope has weights: then the wrong program was probably passed.
    is_empty = not (program.global_block().ops or get_program_persistable_vars(program))
    if is_empty and global_scope().local_var_names():
        raise ArgumentError("there is nothing to save: the program is empty; is it the right one?")
    serialized = program.desc.serialize_to_string()
    writers: dict[str, folder.Writer] = {f"{prefix.name}.pdmodel": lambda file: file.write(serialized)}
    for suffix, belongs in ((".pdparams", is_parameter), (".pdopt", is_belong_to_optimizer)):
        writers[prefix.name + suffix] = functools.partial(
            write, cells_of(global_scope(), filter(belongs, program.list_vars()))
        )
    folder.save_files(prefix.parent, writers)


def _prefix(model_path: PathLike) -> Path | None:
    """Returns the prefix of the `.pdparams` file that the path refers to, or None if there is no such file."""
    path = folder.as_path(model_path)
    prefix = folder.pickles_prefix(path)
    if os.path.exists(f"{prefix}.pdparams") and (os.path.basename(os.fsdecode(model_path)) or not path.is_dir()):
        return prefix
    if not path.exists():
        raise MissingFileError(f"there is neither a file {prefix}.pdparams nor a folder or file {path}")
    return None


def _read_pickles(prefix: Path, read: Callable[[Saved], _Result]) -> _Result:
    def read_both(locate: folder.Snapshot) -> _Result:
        paths = [locate(prefix.name + suffix) for suffix in (".pdparams", ".pdopt")]
        with contextlib.ExitStack() as stack:
            sources = [stack.enter_context(opened(path)) for path in (paths if paths[1].exists() else paths[:1])]
            # `.pdparams` is read last, so that it wins over a stale copy of a weight in `.pdopt`.
            listed = ((each.name, state_file.entries(each)) for each in reversed(sources))
            return read({name: (entry, file) for file, entries in listed for name, entry in entries.items()})

    return folder.read(prefix.parent, read_both)


def load(
    program: Program, model_path: PathLike, executor: Executor | None = None, var_list: Iterable[Variable] | None = None
) -> None:
    """Loads what `save` wrote. The path may also be a folder of variables, or a combined file of `var_list`."""
    path, variables = folder.as_path(model_path), by_name(get_program_persistable_vars(as_program(program)))
    if (prefix := _prefix(model_path)) is not None:
        loaded = _read_pickles(prefix, functools.partial(_from_pickles, prefix, variables))
        lacking = f"{prefix}.pdopt lacks"
    elif path.is_dir():
        loaded, lacking = folder.read(path, functools.partial(_from_folder, variables)), f"{path} has no file for"
    else:
        load_vars(executor, path.parent, vars=_required(var_list, path), filename=path.name)
        return
    install(global_scope(), loaded)
    if left := [name for name, each in variables.items() if name not in loaded and (prefix or is_parameter(each))]:
        warn(f"{lacking} {weights.some(left)}, which kept its value")


def _from_folder(variables: Mapping[str, Variable], locate: folder.Snapshot) -> dict[str, Stored]:
    if not (present := {name: variable for name, variable in variables.items() if locate.find(name)}):
        wanted = f"such as {weights.some(list(variables))}" if variables else "for the program has no weights"
        raise MismatchError(f"no file in {locate.folder} has the name of a variable, {wanted}")
    return weights.read_separate(locate, present)


def _required(var_list: Iterable[Variable] | None, path: Path) -> Iterable[Variable]:
    if var_list is None:
        with opened(path) as source:
            if source.foreign_kind():
                raise source.error("")
        raise ArgumentError(f"{path} is one file, which holds no names; pass var_list to say what is in it")
    return var_list


def _from_pickles(prefix: Path, variables: Mapping[str, Variable], saved: Saved) -> dict[str, Stored]:
    absent = [variable for name, variable in variables.items() if name not in saved]
    # 1.6 left out the persistables that are neither parameters nor an optimizer's, such as a constant rate.
    essential = [each.name for each in absent if is_parameter(each) or each.belong_to_optimizer]
    if saved and not variables:
        raise weights.no_match(list(saved), list(variables), f"{prefix}.pdparams")
    if essential or len(absent) == len(variables) > 0:
        files = f"{prefix}.pdparams" + (
            " and .pdopt lack" if os.path.exists(f"{prefix}.pdopt") else " (with no .pdopt) lacks"
        )
        raise MismatchError(
            f"{files} {weights.some(essential or list(variables))}",
            f"What is saved there: {weights.some(list(saved)) or 'nothing'}.",
            "To load only what matches, use fluid.set_program_state(program, fluid.load_program_state(path)).",
        )
    return _fitted(variables, saved)


def _fitted(variables: Mapping[str, Variable], saved: Saved) -> dict[str, Stored]:
    shapes = {
        name: weights.fitted_shape(variables[name], entry.shape, entry.dtype, where)
        for name, (entry, where) in saved.items()
        if name in variables
    }
    return {name: Stored(saved[name][0].read().reshape(shape)) for name, shape in shapes.items()}


def load_program_state(model_path: PathLike, var_list: Iterable[Variable] | None = None) -> dict[str, np.ndarray]:
    """Returns the arrays that `load` would read, by name, without changing any scope."""
    path, listed = folder.as_path(model_path), None if var_list is None else list(var_list)

    def from_file(source: Source) -> dict[str, np.ndarray]:
        if state_file.is_state(source):
            return {name: entry.read() for name, entry in state_file.entries(source).items()}
        records = weights.check_combined(source, by_name(_required(listed, path)))
        return {name: record.read(source).array for name, record in records.items()}

    def from_folder(locate: folder.Snapshot) -> dict[str, np.ndarray]:
        if listed is None:
            found = weights.read_folder(locate, locate.names())
        else:
            found = weights.read_separate(locate, by_name(listed))
        return {name: stored.array for name, stored in found.items()}

    if (prefix := _prefix(model_path)) is not None:
        return _read_pickles(prefix, lambda saved: {name: entry.read() for name, (entry, _) in saved.items()})
    if not (state := folder.read(path, from_folder) if path.is_dir() else folder.read_file(path, from_file)):
        cause = "var_list is empty" if listed == [] else f"{path} holds no tensor{' file' * path.is_dir()}s"
        raise MismatchError(cause, f"`oarlock inspect {path}` shows what is there.")
    return state


def set_program_state(program: Program, state_dict: Mapping[str, object]) -> None:
    """Sets each persistable that the dict names to a copy of its array, and warns of the names that match none."""
    variables = by_name(get_program_persistable_vars(as_program(program)))
    # A folder spells a name such as `a//b` as a path.
    names = {posixpath.normpath(name): name for name in variables if name not in state_dict}
    names.update(zip(variables, variables))
    given = {names[key]: value for key, value in state_dict.items() if key in names}
    arrays = {name: as_saved(value, variables[name].dtype) for name, value in given.items()}
    if not arrays and (variables or state_dict):
        raise weights.no_match(list(state_dict), list(variables))
    entries = {name: (Entry(each.shape, each.dtype, each.copy), "the state") for name, each in arrays.items()}
    install(global_scope(), _fitted(variables, entries))
    if unused := [name for name in state_dict if name not in names]:
        warn(f"the program has no variable for {weights.some(unused)}")
