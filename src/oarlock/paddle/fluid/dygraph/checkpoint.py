"""`save_dygraph` and `load_dygraph`: a state dict in one file."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from oarlock import settings
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, MissingFileError
from oarlock.ir.aliases import PathLike
from oarlock.paddle.fluid.dygraph._persistables import load_persistables, save_persistables, saved_array
from oarlock.storage import folder, pickle_writer, state_file, tensor_file
from oarlock.storage.source import opened
from oarlock.storage.state_file import NAME_TABLE

__all__ = ["load_dygraph", "load_persistables", "save_dygraph", "save_persistables"]


def save_dygraph(state_dict: Mapping[str, object], model_path: PathLike) -> None:
    """Saves a state dict, as `.pdparams` if it holds a parameter and otherwise as `.pdopt`."""
    prefix = folder.as_prefix(model_path)
    if not isinstance(state_dict, Mapping):
        raise ArgumentTypeError(f"save_dygraph takes a state dict, but got {type(state_dict).__name__}")
    if not state_dict:
        raise ArgumentError("the state dict is empty, so there is nothing to save")
    tensors = {key: value for key, value in state_dict.items() if isinstance(value, VarBase)}
    by_name = {tensor.name: tensor for tensor in tensors.values()}
    # 1.6's format holds nothing but tensors, each under its own name.
    fits_binary = len(tensors) == len(state_dict) and len(by_name) == len(set(map(id, tensors.values())))
    if settings.current().release.binary_dygraph_files and fits_binary:
        arrays = ((name, saved_array(tensor)) for name, tensor in by_name.items())
        write = functools.partial(tensor_file.write_dygraph_records, count=len(by_name), arrays=arrays)
    else:
        contents = {**state_dict, NAME_TABLE: {key: tensor.name for key, tensor in tensors.items()}}
        write = functools.partial(pickle_writer.write_value, value=contents, convert=saved_array)
    suffix = ".pdparams" if any(isinstance(each, ParamBase) for each in tensors.values()) else ".pdopt"
    folder.save_files(prefix.parent, {prefix.name + suffix: write})


def load_dygraph(
    model_path: PathLike, keep_name_table: bool = False
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    """Loads the weights and the optimizer's state, as dicts of arrays. Either is None if its file is absent."""
    prefix = folder.pickles_prefix(folder.as_path(model_path))

    def read(path: Path) -> dict[str, Any] | None:
        if not path.exists():
            return None
        with opened(path) as source:
            return state_file.read_all(source)

    names = [prefix.name + suffix for suffix in (".pdparams", ".pdopt")]
    weights, optimizer = folder.read(prefix.parent, lambda locate: [read(locate(name)) for name in names])
    if weights is None and optimizer is None:
        raise MissingFileError(f"there is no file {prefix}.pdparams")
    if weights and not keep_name_table:  # as in Paddle, the optimizer's state keeps its table
        weights.pop(NAME_TABLE, None)
    return weights, optimizer
