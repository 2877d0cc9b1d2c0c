"""What all optimizers do: gradients, clipping, weight decay, the learning rate and the accumulators."""

import numbers
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir import schema, unique_name
from oarlock.ir.block import Block
from oarlock.ir.defaults import default_main_program, program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.name_scope import name_scope
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.fluid import layers
from oarlock.paddle.fluid.backward import Names, append_backward
from oarlock.paddle.fluid.clip import GradientClipBase, Pairs, append_gradient_clip_ops, error_clip_callback
from oarlock.paddle.fluid.initializer import Constant
from oarlock.paddle.fluid.layer_helper import LayerHelper
from oarlock.paddle.fluid.regularizer import WeightDecayRegularizer, append_regularization_ops


class Accumulator(NamedTuple):
    """State that an optimizer keeps for each parameter, saved as `<parameter>_<kind>_0`."""

    slot: str
    kind: str
    start: float = 0.0
    shape: Sequence[int] | None = None  # the parameter's, if None


class Optimizer:
    """A subclass names its operator in `type`, and fills `_state` and `_attrs`; or it overrides the hooks."""

    type: str
    _state: Sequence[Accumulator] = ()

    def __init__(
        self,
        learning_rate: float | Variable,
        parameter_list: Names | None = None,
        regularization: WeightDecayRegularizer | None = None,
        grad_clip: GradientClipBase | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(learning_rate, (numbers.Real, Variable)):
            raise ArgumentTypeError(f"learning_rate must be a number or a Variable, but got {learning_rate!r}")
        if grad_clip is not None and not isinstance(grad_clip, GradientClipBase):
            raise ArgumentTypeError(f"grad_clip must be a clip from fluid.clip, but got {grad_clip!r}")
        if regularization is not None and not callable(regularization):
            raise ArgumentTypeError(f"regularization must be one from fluid.regularizer, but got {regularization!r}")
        self.regularization = regularization
        self._learning_rate = learning_rate
        self._parameter_list = None if parameter_list is None else list(parameter_list)
        self._grad_clip = grad_clip
        self._name = name
        self._dtype = VarType.FP32
        self._attrs: dict[str, Any] = {}
        self._accumulators: defaultdict[str, dict[str, Variable]] = defaultdict(dict)
        self._learning_rate_map: dict[Program, Variable] = {}
        if isinstance(learning_rate, Variable):
            self._learning_rate_map[learning_rate.block.program] = learning_rate

    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
        grad_clip: Any = None,
    ) -> tuple[list[Operator], Pairs]:
        """Appends a training step to the loss's program. Returns the updates, and (parameter, gradient) pairs."""
        if grad_clip is not None:
            raise ArgumentError("minimize takes grad_clip only in dygraph mode; pass it to the optimizer instead")
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_optimize(loss, startup_program, pairs), pairs

    def backward(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
        callbacks: Any = None,
    ) -> Pairs:
        if not isinstance(loss, Variable):
            raise ArgumentTypeError(f"the loss must be a Variable, but got {type(loss).__name__}")
        if any(size != 1 for size in loss.shape):
            raise ArgumentError(
                f"the loss must be one number, but '{loss.name}' is {loss.spec}", "Take its mean first."
            )
        self._dtype = loss.dtype
        chosen = list(parameter_list or ()) or self._parameter_list
        blocked = [*(no_grad_set or ()), *(each for each in loss.block.program.all_parameters() if not each.trainable)]
        with program_guard(loss.block.program, startup_program):
            return append_backward(loss, chosen, blocked, [error_clip_callback] if callbacks is None else callbacks)

    def apply_optimize(self, loss: Variable, startup_program: Program | None, params_grads: Pairs) -> list[Operator]:
        with program_guard(loss.block.program, startup_program):
            return self.apply_gradients(params_grads)

    def apply_gradients(self, params_grads: Iterable[tuple[Any, Any]]) -> list[Operator]:
        """Clips, then adds weight decay, then updates."""
        pairs = sorted(params_grads, key=lambda pair: pair[0].name)
        pairs = (self._grad_clip or append_gradient_clip_ops)(pairs)
        return self._create_optimization_pass(append_regularization_ops(pairs, self.regularization))

    def _create_optimization_pass(self, parameters_and_grads: Pairs) -> list[Operator]:
        program = default_main_program()
        block, start = program.global_block(), len(program.global_block().ops)
        pairs = [pair for pair in parameters_and_grads if pair[1] is not None and getattr(pair[0], "trainable", True)]
        self.helper = LayerHelper(type(self).__name__)
        self._create_global_learning_rate()
        self._create_accumulators(block, [param for param, _ in pairs])
        for pair in pairs:
            with program._optimized_guard(pair), name_scope("optimizer"):
                self._append_optimize_op(block, pair)
        with program._optimized_guard([]):
            self._finish_update(block, pairs)
        return block.ops[start:]

    def _global_learning_rate(self, program: Program | None = None) -> Variable | None:
        return self._learning_rate_map.get(program or default_main_program())

    def _create_global_learning_rate(self) -> None:
        if self._global_learning_rate() is not None:
            return
        if isinstance(self._learning_rate, Variable):
            raise ArgumentError(
                f"the learning rate '{self._learning_rate.name}' belongs to another program than the loss"
            )
        self._learning_rate_map[default_main_program()] = layers.create_global_var(
            [1], self._learning_rate, self._dtype, persistable=True, name=unique_name.generate("learning_rate")
        )

    def _create_param_lr(self, param_and_grad: tuple[Any, Any]) -> Any:
        own = getattr(param_and_grad[0], "optimize_attr", {}).get("learning_rate", 1.0)
        if isinstance(own, Variable):
            return own
        if own == 1:
            return self._global_learning_rate()
        with default_main_program()._lr_schedule_guard(is_with_opt=True):
            return self._global_learning_rate() * own

    def _add_accumulator(
        self, name: str, param: Variable, dtype: Any = None, fill_value: float = 0.0, shape: Sequence[int] | None = None
    ) -> Variable:
        """A second `minimize` over the same parameter, in this program or another, goes on with the same state."""
        kind = self._kind(name)
        known = self._accumulators[kind].get(param.name)
        variable = self.helper.create_global_variable(
            name=unique_name.generate(f"{param.name}_{kind}") if known is None else known.name,
            shape=param.shape if shape is None else shape,
            dtype=param.dtype if dtype is None else dtype,
            persistable=True,
            belong_to_optimizer=True,
        )
        self.helper.set_variable_initializer(variable, Constant(fill_value))
        self._accumulators[kind][param.name] = variable
        return variable

    def _get_accumulator(self, name: str, param: Variable) -> Variable:
        return self._accumulators[self._kind(name)][param.name]

    def _kind(self, name: str) -> str:
        return name if self._name is None else f"{self._name}_{name}"

    def get_opti_var_name_list(self) -> list[str]:
        return [variable.name for by_param in self._accumulators.values() for variable in by_param.values()]

    def _create_accumulators(self, block: Block, parameters: Sequence[Variable]) -> None:
        for param in parameters:
            for each in self._state:
                self._add_accumulator(each.kind, param, fill_value=each.start, shape=each.shape)

    def _append_optimize_op(self, block: Block, param_and_grad: tuple[Any, Any]) -> Any:
        param, grad = param_and_grad
        definition = schema.lookup(self.type)
        inputs = {
            "Param": param,
            "Grad": grad,
            **{each.slot: self._get_accumulator(each.kind, param) for each in self._state},
        }
        if any(slot.name == "LearningRate" for slot in definition.inputs):
            inputs["LearningRate"] = self._create_param_lr(param_and_grad)
        call(self.type, inputs, self._attrs, out={slot: inputs[old] for slot, old in definition.updates.items()})
        return param.op

    def _finish_update(self, block: Block, parameters_and_grads: Pairs) -> None:
        """A hook for operators that follow all the updates."""
