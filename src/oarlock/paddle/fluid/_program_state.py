"""`fluid.save` and `fluid.load`: a program's state as pickles under one prefix."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from oarlock.errors import ArgumentError, MismatchError, MissingFileError, warn
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid._saved_variables import (
    as_program,
    by_name,
    get_program_persistable_vars,
    is_belong_to_optimizer,
    is_parameter,
    load_vars,
)
from oarlock.paddle.fluid.executor import Executor
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.scope import global_scope
from oarlock.runtime.weights import as_stored, cells_of, install
from oarlock.storage import folder, pickle_writer, state_file, weights
from oarlock.storage.source import opened
from oarlock.storage.state_file import Entry
from oarlock.storage.tensor_file import Stored

__all__ = ["load", "load_program_state", "save", "set_program_state"]


def save(program: Program, model_path: Any) -> None:
    """Writes `.pdparams` (the parameters), `.pdopt` (the other persistables) and `.pdmodel` (the program)."""

    def write(cells: Mapping[str, Cell], file: BinaryIO) -> None:
        pickle_writer.write_value(file, cells, lambda each: as_stored(each).array if isinstance(each, Cell) else each)

    program, prefix = as_program(program), folder.as_prefix(model_path)
    serialized = program.desc.serialize_to_string()
    writers: dict[str, folder.Writer] = {f"{prefix.name}.pdmodel": lambda file: file.write(serialized)}
    for suffix, belongs in ((".pdparams", is_parameter), (".pdopt", is_belong_to_optimizer)):
        writers[prefix.name + suffix] = functools.partial(
            write, cells_of(global_scope(), filter(belongs, program.list_vars()))
        )
    folder.save_files(prefix.parent, writers)


def _prefix(path: Path) -> Path | None:
    """The prefix of the pickles that the path refers to, if there are any."""
    prefix = Path(re.sub(r"\.(pdparams|pdopt|pdmodel)$", "", str(path)))
    folder.finish_interrupted(prefix.parent)
    if os.path.exists(f"{prefix}.pdparams"):
        return prefix
    if not path.exists():
        raise MissingFileError(f"there is neither a file {prefix}.pdparams nor a folder or file {path}")
    return None


@contextlib.contextmanager
def _entries(prefix: Path) -> Iterator[dict[str, tuple[Entry, str]]]:
    """Each saved array, with the file that holds it."""
    with folder.reading(prefix.parent) as locate, contextlib.ExitStack() as stack:
        paths = [locate(prefix.name + suffix) for suffix in (".pdparams", ".pdopt")]
        sources = [stack.enter_context(opened(path)) for path in (paths if paths[1].exists() else paths[:1])]
        yield {name: (entry, each.name) for each in sources for name, entry in state_file.entries(each).items()}


def load(
    program: Program, model_path: Any, executor: Executor | None = None, var_list: Iterable[Variable] | None = None
) -> None:
    """Loads what `save` wrote. The path may also be a folder of variables, or a combined file of `var_list`."""
    path, variables = folder.as_path(model_path), by_name(get_program_persistable_vars(as_program(program)))
    if (prefix := _prefix(path)) is not None:
        _load_pickles(prefix, variables)
    elif path.is_dir():
        folder.finish_interrupted(path)
        names = folder.file_names(path)
        present = [variables[name] for name in names if name in variables]
        if not present:
            raise MismatchError(
                f"no file in {path} has the name of a variable, such as {weights.some(list(variables))}"
            )
        load_vars(executor, path, vars=present)
        if left := [name for name, variable in variables.items() if is_parameter(variable) and name not in names]:
            warn(f"{path} has no file for {weights.some(left)}, which kept its value")
    else:
        load_vars(executor, path.parent, vars=_required(var_list, path), filename=path.name)


def _required(var_list: Iterable[Variable] | None, path: Path) -> Iterable[Variable]:
    if var_list is None:
        with opened(path) as source:
            if source.foreign_kind():
                raise source.error("")
        raise ArgumentError(f"{path} is one file, which holds no names; pass var_list to say what is in it")
    return var_list


def _load_pickles(prefix: Path, variables: Mapping[str, Variable]) -> None:
    with _entries(prefix) as saved:
        absent = [variable for name, variable in variables.items() if name not in saved]
        # 1.6 left out the persistables that are neither parameters nor an optimizer's, such as a constant rate.
        essential = [each.name for each in absent if is_parameter(each) or each.belong_to_optimizer]
        if essential or len(absent) == len(variables) > 0:
            files = f"{prefix}.pdparams" + (
                " and .pdopt lack" if os.path.exists(f"{prefix}.pdopt") else " (with no .pdopt) lacks"
            )
            raise MismatchError(
                f"{files} {weights.some(essential or list(variables))}",
                f"What is saved there: {weights.some(list(saved)) or 'nothing'}.",
                "To load only what matches, use fluid.set_program_state(program, fluid.load_program_state(path)).",
            )
        _install(variables, saved)
    if absent:
        warn(f"{prefix}.pdopt lacks {weights.some([each.name for each in absent])}, which kept its value")


def _install(variables: Mapping[str, Variable], saved: Mapping[str, tuple[Entry, str]]) -> None:
    shapes = {
        name: weights.fitted_shape(variables[name], entry.shape, entry.dtype, where)
        for name, (entry, where) in saved.items()
        if name in variables
    }
    install(global_scope(), {name: Stored(saved[name][0].read().reshape(shape)) for name, shape in shapes.items()})


def load_program_state(model_path: Any, var_list: Iterable[Variable] | None = None) -> dict[str, np.ndarray]:
    """The arrays that `load` would read, by name. It changes no scope."""
    path = folder.as_path(model_path)
    if (prefix := _prefix(path)) is not None:
        with _entries(prefix) as saved:
            return {name: entry.read() for name, (entry, _) in saved.items()}
    if not path.is_dir():
        with opened(path) as source:
            if state_file.is_state(source):
                return {name: entry.read() for name, entry in state_file.entries(source).items()}
        found = weights.read_combined(path, by_name(_required(var_list, path)))
    else:
        with folder.reading(path) as locate:
            found = _read_folder(path, locate) if var_list is None else weights.read_separate(locate, by_name(var_list))
    return {name: stored.array for name, stored in found.items()}


def _read_folder(path: Path, locate: Callable[[str], Path]) -> dict[str, Stored]:
    found = {}
    for name in folder.file_names(path):
        with opened(locate(name)) as source:
            if weights.should_be_tensor(name, source):
                found[name] = weights.only_record(source).read(source)
    if not found:
        raise MismatchError(f"{path} holds no tensor files", f"`oarlock inspect {path}` shows what is there.")
    return found


def set_program_state(program: Program, state_dict: Mapping[str, Any]) -> None:
    """Sets each persistable that the dict names to a copy of its array, and warns of the names that match none."""
    variables = by_name(get_program_persistable_vars(as_program(program)))
    arrays = {name: np.asarray(value) for name, value in state_dict.items() if name in variables}
    _install(
        variables, {name: (Entry(each.shape, each.dtype, each.copy), "the state") for name, each in arrays.items()}
    )
    unused = [name for name in state_dict if name not in variables]
    if not arrays:
        offered, wanted = weights.some(unused) or "nothing", weights.some(list(variables)) or "nothing"
        warn(f"no weight was set: the state has {offered}, but the program has {wanted}")
    elif unused:
        warn(f"the program has no variable for {weights.some(unused)}")
