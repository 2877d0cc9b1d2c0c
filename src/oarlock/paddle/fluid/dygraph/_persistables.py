"""1.5's checkpoints: a file for each parameter, and pickles of each optimizer's schedule and state."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError
from oarlock.frontend.mode import current_tracer
from oarlock.frontend.optim.schedules import LearningRateDecay, as_plain
from oarlock.frontend.optim.state import STATE_SUFFIX
from oarlock.ir.aliases import PathLike
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.weights import as_stored
from oarlock.storage import folder, pickle_writer, state_file, tensor_file, weights
from oarlock.storage.pickle_reader import PickledArray, PickledObject, unpickle
from oarlock.storage.source import Source, opened

_OPTIMIZERS = "optimizers/"


def save_persistables(
    model_dict: Mapping[str, VarBase], dirname: PathLike = "save_dir", optimizers: Any = None
) -> None:
    """Saves each parameter in a file that is named after it.

    Differs: It saves an optimizer's accumulators too, which `Optimizer.load` restores. Paddle kept only the schedule.
    """

    def write(tensor: VarBase, file: BinaryIO) -> None:
        tensor_file.write_record(file, as_stored(Cell(VarBase.values(tensor), tensor.lod)))

    if not (isinstance(model_dict, Mapping) and all(isinstance(each, VarBase) for each in model_dict.values())):
        raise ArgumentTypeError("save_persistables takes a dict of tensors, such as model.state_dict()")
    if not model_dict:
        raise ArgumentError(
            "the state dict is empty, so there is nothing to save",
            "A layer of 1.5's style has no parameters until its first call.",
        )
    by_name = {each.name: each for each in model_dict.values()}
    if duplicates := [each.name for each in model_dict.values() if by_name[each.name] is not each]:
        raise ArgumentError(f"two tensors are named '{duplicates[0]}', so one would be lost; use save_dygraph")
    writers: dict[str, folder.Writer] = {name: functools.partial(write, each) for name, each in by_name.items()}
    for optimizer in optimizers if isinstance(optimizers, (list, tuple)) else filter(None, [optimizers]):
        if not hasattr(optimizer, "_saved_name"):
            raise ArgumentTypeError(f"optimizers must be one optimizer or a list, but got {type(optimizer).__name__}")
        name = _OPTIMIZERS + optimizer._saved_name
        if isinstance(rate := optimizer._learning_rate, LearningRateDecay):
            writers[name] = functools.partial(pickle_writer.write_value, value=_to_pickled(rate))
        state = optimizer.state_dict()
        writers[name + STATE_SUFFIX] = functools.partial(pickle_writer.write_value, value=state, convert=saved_array)
    folder.save_files(folder.as_path(dirname), writers)


def saved_array(value: object) -> np.ndarray | Any:
    return as_stored(Cell(VarBase.values(value))).array if isinstance(value, VarBase) else value


def load_persistables(dirname: PathLike = "save_dir") -> tuple[dict[str, VarBase], dict[str, Any]]:
    """Returns the parameters by name, for `Layer.load_dict`, and the optimizers' state, for `Optimizer.load`."""
    tracer, path = current_tracer("load_persistables"), folder.as_path(dirname)
    stored, optimizers = folder.read(path, _read)
    if not (stored or optimizers):
        raise MismatchError(f"{path} holds no tensor files", f"`oarlock inspect {path}` shows what is there.")
    tensors = {}
    for name, (array, lod) in stored.items():
        tensor = tensors[name] = tracer._from_file(array)
        tensor.name, tensor.lod = name, lod
    return tensors, optimizers


def _read(locate: folder.Snapshot) -> tuple[dict[str, tensor_file.Stored], dict[str, Any]]:
    names, optimizers = locate.names(), dict[str, Any]()
    for name in [name for name in names if name.startswith(_OPTIMIZERS) and "/." not in name]:
        with opened(locate(name)) as source:
            if name.endswith(STATE_SUFFIX):
                found = state_file.read_all(source)
            elif not isinstance(found := _from_pickled(unpickle(source, objects=True), source), LearningRateDecay):
                raise source.error("is not a saved learning-rate schedule")
            optimizers[name.removeprefix(_OPTIMIZERS)] = found
    return weights.read_folder(locate, [name for name in names if not name.startswith(_OPTIMIZERS)]), optimizers


def _path_of(kind: type) -> tuple[str, str]:
    is_built_in = kind.__module__ == LearningRateDecay.__module__
    return "paddle.fluid.dygraph.learning_rate_scheduler" if is_built_in else kind.__module__, kind.__qualname__


def _to_pickled(value: object) -> object:
    if isinstance(value, LearningRateDecay):
        return PickledObject(*_path_of(type(value)), {name: _to_pickled(each) for name, each in vars(value).items()})
    return list(map(_to_pickled, value)) if isinstance(value, (list, range)) else as_plain(value)


def _subclasses(kind: type[LearningRateDecay]) -> Iterator[type[LearningRateDecay]]:
    for child in kind.__subclasses__():
        yield child
        yield from _subclasses(child)


def _from_pickled(value: object, source: Source) -> Any:
    """Rebuilds a pickled schedule. The file can name only a class that is already defined, and no code of it runs."""
    if isinstance(value, PickledArray):
        return as_plain(value.read(source))
    if isinstance(value, dict):
        return {key: _from_pickled(each, source) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(_from_pickled(each, source) for each in value)
    if not isinstance(value, PickledObject):
        return value
    kind = {_path_of(each): each for each in _subclasses(LearningRateDecay)}.get((value.module, value.name))
    if kind is None:
        named = f"{value.module}.{value.name}"[:80]
        raise source.error(f"holds a {named}, which is not a LearningRateDecay that this program has defined")
    schedule = object.__new__(kind)
    vars(schedule).update(_from_pickled(value.state, source))
    return schedule
