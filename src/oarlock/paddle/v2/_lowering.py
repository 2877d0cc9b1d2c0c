"""Lowers the layer graph to a Program by calling each layer's forward function.

A forward function gets its parameters, and whether this is training, from `current()`.
"""

import contextlib
import dataclasses
from collections.abc import Collection, Iterator, Mapping

from oarlock.errors import ArgumentError, OarlockError
from oarlock.ir import unique_name
from oarlock.ir.defaults import STATIC, program_guard
from oarlock.ir.dispatch import call, using_builder
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._activate import activated
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._layer_value import LayerValue, reshaped
from oarlock.paddle.v2._weight import Weight

LayerValues = dict[LayerOutput, LayerValue]

_active: list["Lowering"] = []


def current() -> "Lowering":
    return _active[-1]


def variable_of(weight: Weight) -> Variable:
    return current().variable_of(weight)


class Lowering:
    """The state of one Program that is being built from layers.

    `shapes` gives the shape in which each parameter is stored. `images` gives the number of channels of each data layer
    that is fed with image axes.
    """

    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        training: bool,
        images: Mapping[str, int] | None = None,
        dtype: VarType = VarType.FP32,
    ) -> None:
        self.shapes, self.training, self.images, self.dtype = shapes, training, images or {}, dtype
        self.program = Program()
        self.losses: list[Variable] = []  # the gradient is that of the sum of all their elements
        self.planned: set[LayerOutput] = set()  # a group computes only those of its outputs that are here
        self.shown: dict[str, str] = {}  # for a layer that shows its gradient, its variable before the activation
        self.gradients: dict[str, Variable] = {}  # by variable, once the costs have been differentiated
        self._names = unique_name.UniqueNameGenerator("@")  # no layer's name starts like this

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        _active.append(self)
        try:
            with using_builder(STATIC), program_guard(self.program, Program()), unique_name.guard(self._names):
                yield
        finally:
            _active.pop()

    def variable_of(self, weight: Weight) -> Variable:
        block, name = self.program.global_block(), weight.name
        if not block.has_var(name):
            fixed = weight.config.is_static
            block.create_parameter(name=name, shape=self.shapes[name], dtype=self.dtype, trainable=not fixed)
            block.var(name).stop_gradient = fixed
        return reshaped(block.var(name), *weight.shape)

    def lower(
        self, layers: Collection[LayerOutput], given: Mapping[LayerOutput, LayerValue] | None = None
    ) -> LayerValues:
        """Appends the layers, in order, to the current block. It leaves out those that are `given`."""
        values = dict(given or {})
        self.planned.update(layers)
        for layer in layers:
            if layer not in values:
                with self._explaining_errors(layer):
                    values[layer] = self._lower(layer, values)
        return values

    @contextlib.contextmanager
    def _explaining_errors(self, layer: LayerOutput) -> Iterator[None]:
        """Makes errors, whether raised now or at run time, point to the user's line that made the layer."""
        ops = self.program.current_block().ops
        first = len(ops)
        try:
            yield
        except OarlockError as error:
            if not error.args[0].startswith("layer '"):
                error.args, error.site = (f"layer '{layer.full_name}': {error.args[0]}", *error.args[1:]), layer.site
            raise
        for op in ops[first:]:
            op.site = layer.site

    def _lower(self, layer: LayerOutput, values: LayerValues) -> LayerValue:
        if layer.forward is None:
            raise ArgumentError("it is unfinished, or was not made by a function of paddle.layer")
        if hidden := [parent for parent in layer.parents if parent not in values]:
            raise ArgumentError(f"it reads '{hidden[0].full_name}', which exists only inside its group")
        inputs = [values[parent] for parent in layer.parents]
        result = layer.forward(*inputs)
        if not isinstance(result, LayerValue):
            result = next((each for each in inputs if each.level), LayerValue()).with_data(result)
        result = self._finished(layer, dataclasses.replace(result, origin=layer.full_name))
        if layer.cost and self.training:
            self.losses.append(_adjusted(result.rows, scale=layer.cost.coeff))
            reported = call("assign", {"X": result.rows})
            reported.stop_gradient = True
            return dataclasses.replace(result, value=reported)
        return result

    def _finished(self, layer: LayerOutput, result: LayerValue) -> LayerValue:
        """Applies the layer's bias, activation, dropout and gradient clipping to its forward function's result."""

        def becomes(op_type: str, inputs: Mapping[str, Variable], **attrs: object) -> LayerValue:
            made = call(op_type, inputs, attrs)
            return dataclasses.replace(result, value=made[0] if isinstance(made, tuple) else made)

        if layer.bias and layer.adds_bias:
            count = layer.bias.shape[0]
            x = result.numbers if result.numbers.shape[1] == count else result.rows
            if x.shape[1] != count != layer.size:
                x = reshaped(x, 0, count, layer.size // count)
            result = becomes("elementwise_add", {"X": x, "Y": self.variable_of(layer.bias)}, axis=1)
        if layer.shows_gradient and self.training and result.value is not None:
            result = becomes("assign", {"X": result.value})
            self.shown[layer.full_name] = result.numbers.name
        if layer.activation and layer.activation.name and not layer.applies_activation:
            result = dataclasses.replace(result, value=activated(layer.activation.name, result, self.training))
        if rate := layer.options.get("drop_rate"):
            result = becomes("dropout", {"X": result.numbers}, dropout_prob=float(rate), is_test=not self.training)
        if self.training and (limit := layer.options.get("error_clipping_threshold")):
            result = becomes("v2_adjust_gradient", {"X": result.numbers}, limit=float(limit))
        return result

    def total_loss(self) -> Variable | None:
        totals = [call("reduce_sum", {"X": each}, {"reduce_all": True}) for each in self.losses]
        return total(totals) if totals else None


def _adjusted(x: Variable, scale: float) -> Variable:
    return x if scale == 1 else call("v2_adjust_gradient", {"X": x}, {"scale": float(scale)})


def total(terms: list[Variable]) -> Variable:
    return terms[0] if len(terms) == 1 else call("sum", {"X": terms})
