"""1.5's checkpoints: a file for each parameter, and a pickle of each optimizer's schedule."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentTypeError, MismatchError, warn
from oarlock.paddle.fluid._eager_mode import current_tracer
from oarlock.paddle.fluid._rate_decays import LearningRateDecay, as_plain
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.weights import as_stored
from oarlock.storage import folder, pickle_writer, tensor_file, weights
from oarlock.storage.pickle_reader import PickledArray, PickledObject, unpickle
from oarlock.storage.source import Source, opened

_OPTIMIZERS = "optimizers/"


def save_persistables(model_dict: Mapping[str, Any], dirname: Any = "save_dir", optimizers: Any = None) -> None:
    """Names each file after the parameter. Of an optimizer it saves only the schedule, as Paddle did."""

    def write(tensor: VarBase, file: BinaryIO) -> None:
        tensor_file.write_record(file, as_stored(Cell(tensor.values(), tensor.lod)))

    if not (isinstance(model_dict, Mapping) and all(isinstance(each, VarBase) for each in model_dict.values())):
        raise ArgumentTypeError("save_persistables takes a dict of tensors, such as model.state_dict()")
    if not model_dict:
        warn("the state dict is empty; a layer of 1.5's style has no parameters until its first call")
    writers: dict[str, folder.Writer] = {each.name: functools.partial(write, each) for each in model_dict.values()}
    for optimizer in optimizers if isinstance(optimizers, (list, tuple)) else filter(None, [optimizers]):
        if not hasattr(optimizer, "_saved_name"):
            raise ArgumentTypeError(f"optimizers must be one optimizer or a list, but got {type(optimizer).__name__}")
        if isinstance(rate := optimizer._learning_rate, LearningRateDecay):
            write_rate = functools.partial(pickle_writer.write_value, value=_described(rate))
            writers[_OPTIMIZERS + optimizer._saved_name] = write_rate
        else:
            warn(f"nothing is saved of {optimizer._saved_name}, whose learning rate is not a schedule")
    folder.save_files(folder.as_path(dirname), writers)


def load_persistables(dirname: Any = "save_dir") -> tuple[dict[str, VarBase], dict[str, LearningRateDecay]]:
    """The parameters by name, for `Layer.load_dict`, and the schedules, for `Optimizer.load`."""
    tracer, path = current_tracer("load_persistables"), folder.as_path(dirname)
    tensors, schedules = {}, {}
    with folder.reading(path) as locate:
        for name in folder.file_names(path):
            with opened(locate(name)) as source:
                if name.startswith(_OPTIMIZERS):
                    schedule = _rebuilt(unpickle(source, objects=True), source)
                    if not isinstance(schedule, LearningRateDecay):
                        raise source.error("is not a saved learning-rate schedule")
                    schedules[name.removeprefix(_OPTIMIZERS)] = schedule
                elif weights.should_be_tensor(name, source):
                    array, lod = weights.only_record(source).read(source)
                    tensor = tensors[name] = tracer.tensor(array, borrowing=True)
                    tensor.name, tensor.lod = name, lod
    if not (tensors or schedules):
        raise MismatchError(f"{path} holds no tensor files", f"`oarlock inspect {path}` shows what is there.")
    return tensors, schedules


def _path_of(kind: type) -> tuple[str, str]:
    is_built_in = kind.__module__ == LearningRateDecay.__module__
    return "paddle.fluid.dygraph.learning_rate_scheduler" if is_built_in else kind.__module__, kind.__qualname__


def _described(value: Any) -> Any:
    if isinstance(value, LearningRateDecay):
        return PickledObject(*_path_of(type(value)), {name: _described(each) for name, each in vars(value).items()})
    return list(map(_described, value)) if isinstance(value, (list, range)) else as_plain(value)


def _descendants(kind: Any) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _rebuilt(value: Any, source: Source) -> Any:
    """A file can choose only among the schedules that the program has already defined, and calls none of them."""
    if isinstance(value, PickledArray):
        return as_plain(value.read(source))
    if isinstance(value, dict):
        return {key: _rebuilt(each, source) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(_rebuilt(each, source) for each in value)
    if not isinstance(value, PickledObject):
        return value
    kind = {_path_of(each): each for each in _descendants(LearningRateDecay)}.get((value.module, value.name))
    if kind is None:
        named = f"{value.module}.{value.name}"[:80]
        raise source.error(f"holds a {named}, which is not a LearningRateDecay that this program has defined")
    schedule: Any = object.__new__(kind)
    vars(schedule).update(_rebuilt(value.state, source))
    return schedule
