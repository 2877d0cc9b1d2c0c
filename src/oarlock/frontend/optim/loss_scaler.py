"""Dynamic loss scaling, which keeps small gradients from vanishing in float16."""

import math
from typing import NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import layers
from oarlock.frontend.backward import Names
from oarlock.frontend.optim.base import Optimizer
from oarlock.frontend.optim.clipping import Pairs
from oarlock.interrupts import uninterrupted
from oarlock.ir import unique_name
from oarlock.ir.defaults import program_guard
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable

# A factor of 0 or infinity could never recover.
_LOWEST, _HIGHEST = 2.0**-24, 2.0**64


class _State(NamedTuple):
    factor: Variable
    streak: Variable  # the steps since the factor last changed


class LossScaler:
    """Multiplies the loss by a factor that doubles after `growth_interval` good steps, and halves at an overflow.

    A step whose gradients overflow changes neither the weights nor the optimizer's state.
    """

    def __init__(self, initial: float = 2.0**15, growth_interval: int = 1000) -> None:
        if not (isinstance(initial, (int, float)) and 0 < initial < math.inf):
            raise ArgumentError(f"initial must be a positive number, but got {initial!r}")
        if not (isinstance(growth_interval, int) and growth_interval > 0):
            raise ArgumentError(f"growth_interval must be a positive integer, but got {growth_interval!r}")
        self._initial, self._growth_interval = initial, growth_interval
        self._state: _State | None = None
        self._program: Program | None = None

    @property
    def factor(self) -> Variable:
        """The factor as it now is: fetch it, or in dygraph mode read it."""
        if self._state is None:
            raise ArgumentError("the scaler has scaled no loss yet; call scaler.scale(loss) first")
        return self._state.factor

    def scale(self, loss: Variable) -> Variable:
        """The loss to differentiate, and then to give to `minimize`."""
        if not isinstance(loss, Variable):
            raise ArgumentTypeError(f"the loss must be a Variable, but got {type(loss).__name__}")
        if self._state is None:
            factor = persistable_number("loss_scaling", self._initial, "float32")
            self._state, self._program = (
                _State(factor, persistable_number("good_steps", 0, "int32")),
                loss.block.program,
            )
        elif loss.block.program is not self._program:
            raise ArgumentError("a LossScaler serves one program, or one dygraph guard; make another for this loss")
        return layers.cast(loss, "float32") * self.factor

    @uninterrupted
    def minimize(self, optimizer: Optimizer, scaled_loss: Variable, parameter_list: Names | None = None) -> Pairs:
        """Takes the place of `optimizer.minimize`. Returns each parameter with its gradient, no longer scaled."""
        factor, program = self.factor, scaled_loss.block.program
        scaled = [pair for pair in optimizer.backward(scaled_loss, None, parameter_list) if pair[1] is not None]
        if not scaled:
            raise ArgumentError("no parameter has a gradient; in dygraph mode call scaler.scale(loss).backward() first")
        with program_guard(program), program._optimized_guard([]):
            pairs = unscaled(scaled, factor)
            good = all_finite(pairs)
            if not current_builder().is_eager:
                append_undoable_step(optimizer, pairs, good)
            elif good.numpy().item():
                optimizer.apply_optimize(scaled_loss, None, pairs)
            self._adapt(good)
        return pairs

    def _adapt(self, good: Variable) -> None:
        assert self._state is not None
        factor, streak = self._state
        longer = (streak + 1) * good
        grows = layers.cast(longer >= self._growth_interval, "int32")
        change = layers.cast(1 + good + grows * 2, "float32") * 0.5
        layers.assign(layers.clip(factor * change, _LOWEST, _HIGHEST), factor)
        layers.assign(longer * (1 - grows), streak)


def unscaled(pairs: Pairs, factor: Variable) -> Pairs:
    inverse = layers.reciprocal(factor)
    return [(param, call("elementwise_mul", {"X": grad, "Y": inverse})) for param, grad in pairs]


def all_finite(pairs: Pairs) -> Variable:
    """An int32 1 if no gradient overflowed, and otherwise 0."""
    return layers.cast(layers.reduce_all(layers.stack([call("isfinite", {"X": grad}) for _, grad in pairs])), "int32")


def persistable_number(name: str, value: float, dtype: str) -> Variable:
    variable = layers.create_global_var([1], value, dtype, persistable=True, name=unique_name.generate(name))
    variable.stop_gradient = True
    return variable


def append_undoable_step(optimizer: Optimizer, pairs: Pairs, good: Variable) -> list[Operator]:
    """Each persistable that the step writes gets its old value back unless `good`, so any optimizer will do."""
    block = good.block
    start = len(block.ops)
    updates = optimizer.apply_gradients(pairs)
    written = dict.fromkeys(block.var(name) for op in block.ops[start:] for name in op.output_arg_names)
    for variable in [each for each in written if each.persistable]:
        old = block.create_var(name=unique_name.generate(f"{variable.name}.before"))
        block._insert_op(start, "assign", {"X": variable}, {"Out": old})
        call("select_input", {"X": [old, variable], "Mask": good}, out={"Out": variable})
    return updates
