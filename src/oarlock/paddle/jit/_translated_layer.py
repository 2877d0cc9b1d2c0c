"""`jit.load`: a saved program as a layer."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend import unique_name
from oarlock.frontend.dygraph.base import current_tracer, to_variable
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.mode import dygraph_guard
from oarlock.frontend.saving.inference_model import open_model
from oarlock.frontend.to_static.traced_layer import TracedLayer
from oarlock.ir import schema
from oarlock.ir.aliases import PathLike
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.paddle.jit._saving import INFO
from oarlock.paddle.static.io import MODEL, WEIGHTS
from oarlock.runtime.scope import Scope
from oarlock.runtime.weights import as_stored, install
from oarlock.storage import folder, state_file
from oarlock.storage.program_file import boundary, is_weight
from oarlock.storage.source import opened


class TranslatedLayer(Layer):
    """Runs the operators of a saved program as dygraph code, so it can be trained further, or saved again.

    Raises: if a program with a loop or a branch is called after `train()`, or saved again. It can only predict.
    """

    def __init__(self, programs: dict[str, Program], persistable_vars: dict[str, VarBase]) -> None:
        super().__init__()
        self._programs, self._weights = programs, persistable_vars
        self._predictors: dict[str, TracedLayer] = {}
        for _, tensor in sorted(persistable_vars.items()):
            if isinstance(tensor, ParamBase):
                self.add_parameter(f"param_{len(self._parameters)}", tensor)
            else:
                self.register_buffer(f"buffer_{len(self._buffer_is_saved)}", tensor)
        vars(self).update((name, functools.partial(self._run, name)) for name in programs if name != "forward")

    def program(self, method_name: str = "forward") -> Program:
        if method_name not in self._programs:
            raise ArgumentError(f"the model has no method '{method_name}'; it has {', '.join(self._programs)}")
        return self._programs[method_name].clone()

    def forward(self, *inputs: Variable | np.ndarray) -> Any:
        return self._run("forward", *inputs)

    def _run(self, method: str, *inputs: Variable | np.ndarray) -> Any:
        program = self._programs.get(method) or self.program(method)
        feeds, fetches = boundary(program, "feed"), boundary(program, "fetch")
        if len(inputs) != len(feeds):
            raise ArgumentError(f"the model takes {len(feeds)} inputs ({', '.join(feeds)}), but got {len(inputs)}")
        tensors = [to_variable(each) if isinstance(each, np.ndarray) else each for each in inputs]
        if len(program.blocks) > 1:
            outputs = self._predict(method, feeds, fetches, tensors)
        else:
            values: dict[str, Variable] = {**self._weights, **dict(zip(feeds, tensors))}
            for name, variable in program.global_block().vars.items() if program.has_scalars else ():
                if name in values and variable.is_zero_dim:
                    values[name] = _zero_dim(values[name])
            for op in program.global_block().ops:
                if op.type not in ("feed", "fetch"):
                    self._apply_operator(op, values)
            outputs = [values[name] for name in fetches]
        return outputs[0] if len(outputs) == 1 else outputs

    def _apply_operator(self, op: Operator, values: dict[str, Variable]) -> None:
        definition = schema.lookup(op.type)
        lists = {slot.name for slot in definition.inputs if slot.many} | {
            each.each for each in definition.tensor_attrs.values()
        }
        inputs = {
            slot: [values[name] for name in names] if slot in lists else values[names[0]]
            for slot, names in op.inputs.items()
            if names
        }
        attrs = {name: value for name, value in op.attrs.items() if name in definition.attrs}
        if "is_test" in definition.attrs:
            attrs["is_test"] = not self.training
        written = {
            slot: self._weights[names[0]] for slot, names in op.outputs.items() if names and names[0] in self._weights
        }
        results = call(op.type, inputs, attrs, out=written)
        slots = [slot for slot in definition.outputs if not slot.private]
        for slot, result in zip(slots, results if len(slots) > 1 else [results]):
            values.update(zip(op.outputs.get(slot.name, ()), result if slot.many else [result]))
        for name in op.output_arg_names:
            if name not in self._weights and values.get(name) is not None and op.block.var(name).stop_gradient:
                values[name].stop_gradient = True

    def _predict(self, method: str, feeds: list[str], fetches: list[str], inputs: Sequence[Variable]) -> list[Variable]:
        if self.training or not current_builder().is_eager:
            raise UnsupportedError("a loaded model with a loop or a branch can only predict, after `eval()`")
        if method not in self._predictors:
            self._predictors[method] = TracedLayer(self._programs[method], self._weights, feeds, fetches)
        with dygraph_guard(None):
            arrays = self._predictors[method](inputs)
        return [to_variable(array) if array.ndim else _zero_dim(to_variable(array)) for array in arrays]


def _zero_dim(tensor: Variable) -> Variable:
    """Reshapes a scalar from [1], the emulated releases' shape, to the 0-D tensor that models of 2.5 and later use."""
    return call("reshape2", {"X": tensor}, {"shape": ()})


def load(path: PathLike, **configs: str | None) -> TranslatedLayer:
    """Loads a saved model as a layer, in eval mode.

    `path` is the prefix given to `jit.save` or `static.save_inference_model`, or the folder of a 1.x model.
    """
    if unknown := sorted(set(configs) - {"model_filename", "params_filename"}):
        raise ArgumentError(f"jit.load takes model_filename and params_filename, but not {unknown[0]}")
    tracer, scope, prefix = current_tracer("jit.load"), Scope(), folder.as_prefix(path)
    folder.finish_interrupted(prefix.parent)
    info: dict[str, Any] = {}
    if prefix.is_dir() and not Path(f"{prefix}{MODEL}").exists():
        programs = {"forward": open_model(prefix, configs.get("model_filename"), configs.get("params_filename"), scope)}
    else:
        programs = _open_methods(prefix, scope)
        if Path(f"{prefix}{INFO}").exists():
            with opened(Path(f"{prefix}{INFO}")) as source:
                info = state_file.read_all(source)
    variables = {each.name: each for program in programs.values() for each in filter(is_weight, program.list_vars())}
    statistics = {
        name
        for each in programs.values()
        for op in each.global_block().ops
        if op.type == "batch_norm"
        for name in (*op.input("Mean"), *op.input("Variance"))
    }
    tensors: dict[str, VarBase] = {}
    for name in variables:
        values = VarBase(scope.var(name).value).values().to(tracer.device)
        values = values.reshape(values.shape or 1)
        fields = info.get(name) or {
            "trainable": True,
            "stop_gradient": name in statistics or not values.is_floating_point(),
        }
        tensors[name] = tensor = (ParamBase if "trainable" in fields else VarBase)(values, fields["stop_gradient"])
        tensor.name, tensor.persistable = unique_name.generate(name), True
        if isinstance(tensor, ParamBase):
            tensor.trainable = fields["trainable"] and name not in statistics
            tensor.track.stop |= fields["stop_gradient"]
            tensor.optimize_attr = {"learning_rate": 1.0}
    layer = TranslatedLayer(programs, tensors)
    layer.training = False
    return layer


def _open_methods(prefix: Path, scope: Scope) -> dict[str, Program]:
    """Loads each saved method, except one whose weights differ from `forward`'s: an earlier save left that behind."""
    programs = {}
    for name, stem in sorted(_stems(prefix).items(), key=lambda pair: pair[0] != "forward"):
        program = open_model(prefix.parent, stem + MODEL, stem + WEIGHTS, own := Scope())
        loaded = {weight: as_stored(own.var(weight)) for weight in own.local_var_names()}
        shared = loaded.keys() & scope.local_var_names()
        if all(np.array_equal(loaded[each].array, as_stored(scope.var(each)).array, equal_nan=True) for each in shared):
            install(scope, loaded)
            programs[name] = program
    return programs


def _stems(prefix: Path) -> dict[str, str]:
    """For each saved method, the name of its files without their endings."""
    found = [each.name.removesuffix(MODEL) for each in prefix.parent.glob(f"*{MODEL}")]
    methods = {stem.removeprefix(f"{prefix.name}."): stem for stem in found if stem.startswith(f"{prefix.name}.")}
    methods = {name: stem for name, stem in methods.items() if name.isidentifier()}
    return methods | {"forward": prefix.name} if prefix.name in found or not methods else methods
