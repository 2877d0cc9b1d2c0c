"""2.x's saves: an inference model is `PREFIX.pdmodel` and `PREFIX.pdiparams`, or the bytes of those two files."""

import os
from pathlib import Path
from typing import Any

from oarlock.errors import ArgumentError, warn
from oarlock.frontend.execution.executor import Executor, global_scope
from oarlock.frontend.saving import inference_model, program_state
from oarlock.frontend.saving.inference_model import (
    deployable,
    open_model,
    read_runnable,
    with_boundary,
    with_copies_out,
)
from oarlock.frontend.saving.variables import (
    as_program,
    get_program_persistable_vars,
    is_persistable,
    load_persistables,
    save_persistables,
    weight_writers,
)
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.storage import folder

__all__ = [
    "deserialize_persistables", "deserialize_program", "is_persistable", "load_from_file", "load_inference_model",
    "normalize_program", "save", "save_inference_model", "save_to_file", "serialize_persistables", "serialize_program",
]  # fmt: skip

MODEL, WEIGHTS = ".pdmodel", ".pdiparams"


def save(program: Program, model_path: Any, protocol: int = 4, **configs: Any) -> None:
    """Writes `.pdparams` (the parameters), `.pdopt` (the other persistables) and `.pdmodel` (the program).

    Differs: The pickles always have protocol 2, which every release reads, and large arrays are not split.
    """
    if (protocol := configs.get("pickle_protocol", protocol)) not in (2, 3, 4):
        raise ArgumentError(f"protocol must be 2, 3 or 4, but got {protocol!r}")
    program_state.save(program, model_path)


def _variables(argument: str, given: Any) -> list[Variable]:
    listed = list(given) if isinstance(given, (list, tuple)) else [given]
    if not all(isinstance(each, Variable) for each in listed):
        raise ArgumentError(f"{argument} takes the Variables themselves, one or a list, but got {given!r}")
    return listed


def normalize_program(program: Program, feed_vars: Any, fetch_vars: Any) -> Program:
    """A copy for testing, with only what leads from the feeds to the fetches, and with feed and fetch operators."""
    feeds, targets = [each.name for each in _variables("feed_vars", feed_vars)], _variables("fetch_vars", fetch_vars)
    if not targets:
        raise ArgumentError("fetch_vars is empty")
    whole, fetches = with_copies_out(as_program(program), feeds, targets)
    return deployable(whole, feeds, fetches)


def _normalized(feed_vars: Any, fetch_vars: Any, options: dict[str, Any]) -> Program:
    # `clip_extra` drops hints for Paddle's back ends, and oarlock writes none.
    if unknown := sorted(set(options) - {"program", "main_program", "clip_extra", "legacy_format"}):
        warn(f"2.x's inference models take no option {', '.join(unknown)}")
    return normalize_program(as_program(options.get("program") or options.get("main_program")), feed_vars, fetch_vars)


def serialize_program(feed_vars: Any, fetch_vars: Any, **kwargs: Any) -> bytes:
    """The bytes of `.pdmodel`, for the keyword `program` or else the default one."""
    return _normalized(feed_vars, fetch_vars, kwargs).desc.serialize_to_string()


def serialize_persistables(feed_vars: Any, fetch_vars: Any, executor: Executor, **kwargs: Any) -> bytes | None:
    """The bytes of `.pdiparams`, or None if there are no weights."""
    program = _normalized(feed_vars, fetch_vars, kwargs)
    return save_persistables(executor, None, program) if get_program_persistable_vars(program) else None


def deserialize_program(data: bytes) -> Program:
    return read_runnable(_bytes("data", data))


def deserialize_persistables(program: Program, data: bytes | None, executor: Executor) -> None:
    if data or get_program_persistable_vars(as_program(program)):
        load_persistables(executor, None, program, _bytes("data", data))


def _bytes(argument: str, given: Any) -> bytes:
    if not isinstance(given, (bytes, bytearray, memoryview)):
        raise ArgumentError(f"{argument} must be bytes, but got {type(given).__name__}")
    return bytes(given)


def save_to_file(path: Any, content: bytes) -> None:
    """The file is replaced in one step."""
    data = _bytes("content", content)
    folder.save_file(folder.as_prefix(path), lambda file: file.write(data))


def load_from_file(path: Any) -> bytes:
    return folder.read_file(folder.as_prefix(path), lambda source: source.read(source.size))


def save_inference_model(path_prefix: Any, feed_vars: Any, fetch_vars: Any, executor: Executor, **kwargs: Any) -> None:
    """Saves what leads from the feeds to the fetches, in the keyword `program` or else the default one."""
    prefix, program = folder.as_prefix(path_prefix), _normalized(feed_vars, fetch_vars, kwargs)
    writers = weight_writers(get_program_persistable_vars(program), prefix.name + WEIGHTS)
    serialized = program.desc.serialize_to_string()
    folder.save_files(prefix.parent, {**writers, prefix.name + MODEL: lambda file: file.write(serialized)})


def load_inference_model(path_prefix: Any, executor: Executor, **kwargs: Any) -> list[Any]:
    """Returns [program, feed names, fetch variables].

    With the keyword `model_filename` or `params_filename`, the path is a folder. With no path, they are bytes.
    """
    if unknown := sorted(set(kwargs) - {"model_filename", "params_filename"}):
        raise ArgumentError(f"load_inference_model takes model_filename and params_filename, but not {unknown[0]}")
    model, weights = kwargs.get("model_filename"), kwargs.get("params_filename")
    if path_prefix is None:
        return inference_model.load_inference_model(None, executor, model, weights)
    if kwargs:
        where = folder.as_path(path_prefix)
        folder.finish_interrupted(where)
        return inference_model.load_inference_model(
            where, executor, _found(where, model, MODEL), _found(where, weights, WEIGHTS)
        )
    prefix = folder.as_prefix(path_prefix)
    return with_boundary(open_model(prefix.parent, prefix.name + MODEL, prefix.name + WEIGHTS, global_scope()))


def _found(where: Path, name: Any, suffix: str) -> Any:
    return f"{name}{suffix}" if name is not None and os.path.exists(where / f"{name}{suffix}") else name
