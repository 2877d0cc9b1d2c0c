"""`paddle.save` and `paddle.load`: tensors, in any nest of dicts, lists and tuples; or a program."""

import argparse
import functools
import io
from collections.abc import Callable, Mapping
from typing import Any, TypeGuard

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.saving.model_weights import weights_of_model
from oarlock.ir.aliases import PathLike
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.runtime.lod_tensor import Cell, LoDTensor
from oarlock.runtime.weights import as_stored, as_tensor
from oarlock.storage import folder, pickle_writer, program_file, state_file, tensor_file
from oarlock.storage.pickle_reader import PickledObject
from oarlock.storage.source import Source, opened
from oarlock.storage.state_file import NAME_TABLE

__all__ = ["load", "save"]


def save(obj: object, path: PathLike | io.BytesIO, protocol: int = 4, **configs: object) -> None:
    """Saves tensors, in any nest of dicts, lists and tuples, or a program. `path` may be a BytesIO.

    With `use_binary_format`, one tensor is written as `save_vars` would write it.

    Differs: it warns of objects other than tensors, arrays, numbers, strings, their containers and argparse's
    namespaces, because `load` refuses those.
    """
    _check_options("save", configs, "use_binary_format", "pickle_protocol")
    if protocol not in (2, 3, 4):
        raise ArgumentError(f"protocol must be 2, 3 or 4, but got {protocol!r}")
    write = writer_of(obj, configs.get("use_binary_format", False))
    if isinstance(path, io.BytesIO):
        write(path)
    else:
        target = folder.as_prefix(path)
        # An optimizer with no state has an empty dict too, and saving that loses nothing.
        if isinstance(obj, Mapping) and not obj and target.suffix == ".pdparams":
            raise ArgumentError("the state dict is empty, so there is nothing to save")
        folder.save_file(target, write)


def writer_of(obj: object, binary: object = False) -> folder.Writer:
    if binary:
        if not isinstance(obj, (VarBase, LoDTensor)):
            raise ArgumentTypeError(f"use_binary_format takes one tensor, but got {type(obj).__name__}")
        return functools.partial(tensor_file.write_record, tensor=_stored(obj))
    if isinstance(obj, Program):
        return lambda file: file.write(obj.desc.serialize_to_string())
    if isinstance(obj, Mapping) and all(isinstance(each, VarBase) or _is_plain_dict(each) for each in obj.values()):
        names = {key: each.name for key, each in obj.items() if isinstance(each, VarBase)}
        return functools.partial(pickle_writer.write_value, value={**obj, NAME_TABLE: names}, convert=_array)
    return functools.partial(pickle_writer.write_value, value=obj, convert=_named_array, any_object=True)


def _is_plain_dict(value: object) -> bool:
    """Whether it is a dict of only numbers, strings and such dicts, as a scheduler's state is."""
    scalars = (int, float, str, np.generic, type(None))
    return isinstance(value, dict) and all(isinstance(each, scalars) or _is_plain_dict(each) for each in value.values())


def _stored(tensor: VarBase | LoDTensor) -> tensor_file.Stored:
    return as_stored(Cell(VarBase.values(tensor)) if isinstance(tensor, VarBase) else tensor.cell)


def _array(value: object) -> object:
    return _stored(value).array if isinstance(value, (VarBase, LoDTensor)) else value


def _named_array(value: object) -> object:
    if isinstance(value, Layer):
        raise ArgumentTypeError("a layer cannot be saved; save its state_dict()")
    if type(value) is argparse.Namespace:
        return PickledObject("argparse", "Namespace", vars(value))
    return (value.name, _array(value)) if isinstance(value, VarBase) else _array(value)


def load(path: PathLike | io.BytesIO, **configs: object) -> Any:
    """Loads what `save` wrote, as tensors or with `return_numpy` as arrays. It never runs code from the file.

    Given the prefix or the folder of an inference model, or a folder of variables, it returns the weights by name.

    Raises: for a pickle of objects other than tensors, arrays, numbers, strings, their containers and namespaces.
    """
    _check_options("load", configs, "return_numpy", "keep_name_table", "model_filename", "params_filename")
    convert = (lambda array: array) if configs.get("return_numpy") else _tensor

    def read(source: Source) -> object:
        if source.head.startswith(b"\n"):
            return program_file.read_program(source)
        if not tensor_file.is_tensors(source):
            return _restored(state_file.read_object(source), convert, configs.get("keep_name_table", False))
        stored = tensor_file.next_record(source).read(source)
        if isinstance(found := convert(stored.array), LoDTensor):
            found.set_lod(stored.lod)
        return found

    if not isinstance(path, io.BytesIO):
        model, params = (str(configs.get(each) or "") or None for each in ("model_filename", "params_filename"))
        if (weights := weights_of_model(folder.as_path(path), model, params)) is not None:
            return {key: convert(array) for key, array in weights.items()}
        return folder.read_file(folder.as_path(path), read)
    with opened(path.getvalue()[path.tell() :]) as source:
        found = read(source)
        path.seek(source.file.tell(), io.SEEK_CUR)
    return found


def _restored(value: object, convert: Callable[[np.ndarray], object], keep_name_table: object) -> object:
    """Converts the arrays that were saved from tensors: those that have names, or if none has a name, all of them."""
    if isinstance(value, dict) and isinstance(names := value.get(NAME_TABLE), dict):
        kept = {key: item for key, item in value.items() if keep_name_table or key != NAME_TABLE}
        return {key: convert(item) if key in names and _is_array(item) else item for key, item in kept.items()}
    named = []

    def restore(item: object) -> object:
        if not (isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str) and _is_array(item[1])):
            return state_file.mapped(restore, item)
        named.append(made := convert(item[1]))
        if isinstance(made, VarBase):
            made.name = item[0]
        return made

    def from_arrays(item: object) -> object:
        return convert(item) if _is_array(item) else state_file.mapped(from_arrays, item)

    restored = restore(value)
    return restored if named else from_arrays(value)


def _is_array(value: object) -> TypeGuard[np.ndarray]:
    return isinstance(value, np.ndarray)


def _tensor(array: np.ndarray) -> VarBase | LoDTensor | np.ndarray:
    builder: Any = current_builder()
    if array.dtype.name in ("uint32", "uint64"):  # which no tensor holds, as in a generator's state
        return array
    return builder._from_file(array) if builder.is_eager else LoDTensor(Cell(as_tensor(array)))


def _check_options(function: str, given: Mapping[str, object], *known: str) -> None:
    if unknown := sorted(set(given) - set(known)):
        raise ArgumentError(f"paddle.{function} has no option '{unknown[0]}'; it takes {' and '.join(known)}")
