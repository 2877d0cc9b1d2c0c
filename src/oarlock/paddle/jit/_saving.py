"""`jit.save`: for each function, `.pdmodel`, `.pdiparams`, and in `.pdiparams.info` which weights can be trained."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.layers.nests import flatten
from oarlock.frontend.places import CPUPlace
from oarlock.frontend.saving.variables import weight_writers
from oarlock.frontend.to_static.builder import translation_error
from oarlock.frontend.to_static.programs import translate
from oarlock.ir import schema
from oarlock.ir.aliases import PathLike
from oarlock.ir.defaults import STATIC
from oarlock.ir.dispatch import using_builder
from oarlock.ir.program import Program
from oarlock.ir.variable import Parameter, Variable
from oarlock.paddle.jit._static_function import StaticFunction, checked_spec
from oarlock.paddle.static import InputSpec
from oarlock.paddle.static.io import MODEL, WEIGHTS, normalize_program
from oarlock.runtime.scope import Scope, scope_guard
from oarlock.storage import folder, pickle_writer
from oarlock.storage.program_file import is_weight

INFO = WEIGHTS + ".info"


def save(
    layer: Callable[..., object], path: PathLike, input_spec: Sequence[object] | None = None, **configs: Any
) -> None:
    """Saves a function, or a layer's `forward` and, as `PATH.NAME`, each of its other `to_static` methods.

    A layer's hooks are part of its `forward`, with or without `with_hook`.

    Raises: for `combine_params`.
    """
    if unknown := sorted(set(configs) - {"output_spec", "clip_extra", "skip_forward", "combine_params", "with_hook"}):
        raise ArgumentError(f"jit.save has no option {unknown[0]}")
    if configs.get("combine_params"):
        raise UnsupportedError("jit.save does not support combine_params")
    prefix, functions = folder.as_prefix(path), _functions(layer)
    keys = {id(tensor): key for key, tensor in layer.state_dict().items()} if isinstance(layer, Layer) else {}
    writers: dict[str, folder.Writer] = {}
    info: dict[str, object] = {}
    for name, function in functions.items():
        if name == "forward" and configs.get("skip_forward"):
            continue
        chosen = (checked_spec(input_spec), configs.get("output_spec"), layer) if name == "forward" else ()
        program, startup, weights = _inference_program(function, *chosen)
        stem, serialized = prefix.name + f".{name}" * (name != "forward"), program.desc.serialize_to_string()
        with using_builder(STATIC), scope_guard(Scope()):
            Executor(CPUPlace()).run(startup)
            writers.update(
                weight_writers(
                    sorted(filter(is_weight, program.list_vars()), key=lambda each: each.name), stem + WEIGHTS
                )
            )
        writers[stem + MODEL] = functools.partial(_write, serialized)
        info.update((each.name, _weight_info(each, keys)) for each in weights)
    if info:
        writers[prefix.name + INFO] = lambda file: pickle_writer.write_value(file, info)
    folder.save_files(prefix.parent, writers)


def _write(data: bytes, file: BinaryIO) -> None:
    file.write(data)


def _functions(saved: object) -> dict[str, StaticFunction]:
    if not callable(saved):
        raise ArgumentTypeError(f"jit.save takes a Layer or a function, but got {type(saved).__name__}")
    main: Callable[..., object] = saved
    names = []
    if isinstance(saved, Layer):
        main = saved.forward
        names = [name for name in dir(saved) if isinstance(inspect.getattr_static(saved, name, None), StaticFunction)]
    forward = main if isinstance(main, StaticFunction) else StaticFunction(main)
    return {"forward": forward} | {name: getattr(saved, name) for name in names}


def _inference_program(
    function: StaticFunction,
    input_spec: Sequence[object] | None = None,
    output_spec: Sequence[Variable] | None = None,
    layer: object = None,
) -> tuple[Program, Program, list[Variable]]:
    """Translates the function, and returns its inference program, its startup program and its weights.

    An `input_spec` with fewer entries than the function has inputs selects a subset of them.
    """
    known = function._input_spec or (function._last_call and function._last_call.args) or ()
    is_subset = input_spec is not None and len(input_spec) < len(known)
    call = function._call_for(None if is_subset else input_spec)
    if isinstance(layer, Layer) and (layer._forward_pre_hooks or layer._forward_post_hooks):
        call = call._replace(function=layer)
    main, startup, inputs, outputs, weights = translate(call, any_batch=False)
    if created := {each.name for each in main.all_parameters()} - {each.name for each in weights}:
        raise translation_error(f"the function creates '{min(created)}' at each call", "Create layers in `__init__`.")
    if is_subset:
        by_name = {each.name: each for each in inputs}
        wanted = [each for each in flatten(input_spec) if isinstance(each, InputSpec | Variable)]
        inputs = [by_name.get(each.name or "", fallback) for each, fallback in zip(wanted, inputs)]
    if output_spec is not None:
        positions = {id(ref()): position for position, ref in enumerate(function._last_outputs)}
        if not all(id(each) in positions for each in output_spec):
            raise ArgumentError("output_spec takes tensors that the last call of the `to_static` function returned")
        outputs = [outputs[positions[id(each)]] for each in output_spec]
    with using_builder(STATIC):
        program = normalize_program(main, inputs, outputs)
    add_backend_attrs(program)
    return program, startup, weights


def _weight_info(weight: Variable, keys: dict[int, str]) -> dict[str, object]:
    key = keys.get(id(vars(weight)["lifted_from"]()))
    fields: dict[str, object] = {"stop_gradient": bool(weight.stop_gradient)}
    if isinstance(weight, Parameter):
        fields["trainable"] = bool(weight.trainable)
    return fields if key is None else {"structured_name": key, **fields}


_BACKEND_ATTRS: dict[str, dict[str, object]] = {
    **{kind: {"use_cudnn": True} for kind in ("pool2d", "pool3d", "conv2d_transpose", "conv3d_transpose")},
    **{f"reduce_{kind}": {"in_dtype": -1, "out_dtype": -1} for kind in ("sum", "mean", "max", "min", "prod")},
    "batch_norm": {"trainable_statistics": False, "fuse_with_relu": False},
    "cast": {"use_mkldnn": False},
    "depthwise_conv2d": {"use_cudnn": False, "fuse_relu_before_depthwise_conv": False},
    "rnn": {"seed": 0},
    "softmax": {"use_cudnn": True, "data_format": "AnyLayout"},
    "softmax_with_cross_entropy": {"numeric_stable_mode": True},
}


def add_backend_attrs(program: Program) -> None:
    """Adds the empty optional inputs and the kernel-selection attributes that Paddle expects in a saved model."""
    for op in (op for block in program.blocks for op in block.ops if op.type not in ("feed", "fetch")):
        definition = schema.lookup(op.type)
        for slot in (*(each.name for each in definition.listed_inputs if each.optional), *definition.attr_slots):
            op.inputs.setdefault(slot, ())
        for name, value in _BACKEND_ATTRS.get(op.type, {}).items():
            if name not in op.attrs:
                op._set_attr(name, value)
