"""Weight normalization: a weight that is trained as a magnitude and a direction."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from oarlock.errors import ArgumentError, DygraphModeError
from oarlock.frontend.parameters.attr import ParamAttr, WeightNormParamAttr
from oarlock.frontend.parameters.initializers import Initializer
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.block import Block
from oarlock.ir.defaults import default_startup_program, program_guard
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.variable import Variable

if TYPE_CHECKING:
    from oarlock.frontend.parameters.helper_base import LayerHelperBase


def normalized_weight(
    helper: "LayerHelperBase",
    attr: WeightNormParamAttr,
    name: str,
    shape: list[int],
    dtype: DTypeLike,
    initializer: Initializer,
) -> Variable:
    """Creates the parameters g and v, and returns the weight g * v / |v|.

    g starts as the norm of v, so the weight starts with the initializer's values.
    """
    if current_builder().is_eager:
        raise DygraphModeError("WeightNormParamAttr works only in static programs")
    if attr.dim is not None and not -len(shape) <= attr.dim < len(shape):
        raise ArgumentError(f"WeightNormParamAttr has dim={attr.dim}, but '{name}' has the shape {shape}")
    others = [axis for axis in range(len(shape)) if attr.dim is None or axis != attr.dim % len(shape)]

    def part(suffix: str, sizes: list[int], start: Callable[[Variable, Block], object]) -> Variable:
        plain = ParamAttr()
        vars(plain).update(vars(attr), name=name + suffix, initializer=start)
        return helper.create_parameter(plain, sizes, dtype)

    def norm(x: Variable, out: Variable | None = None) -> Variable:
        key = f"{helper.name}.weight_norm"
        squares = call("square", {"X": x}, key=key)
        total = call("reduce_sum", {"X": squares}, {"dim": others, "keep_dim": True}, key=key) if others else squares
        return call("sqrt", {"X": total}, out={"Out": out}, key=key)

    length = part("_g", [1 if axis in others else size for axis, size in enumerate(shape)], lambda *_: None)
    direction = part("_v", shape, initializer)
    startup = default_startup_program()
    with program_guard(startup):
        norm(startup.global_block().var(direction.name), startup.global_block().var(length.name))
    scale = call("elementwise_div", {"X": length, "Y": norm(direction)})
    weight = call("elementwise_mul", {"X": direction, "Y": scale})
    WeightNormParamAttr.params_with_weight_norm.append(weight)
    return weight
