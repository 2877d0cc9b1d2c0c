"""Cutting a box out of a tensor."""

from typing import Any

import numpy as np

from oarlock.frontend import unique_name
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.tensors import fill_constant
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.dispatch import current_builder
from oarlock.ir.variable import Variable

__all__ = ["crop", "crop_tensor", "random_crop"]


def _corner(x: Variable, offsets: Any) -> Any:
    return [0] * len(getattr(x, "shape", ())) if offsets is None else offsets


def crop(x: Variable, shape: Any = None, offsets: Any = None, name: str | None = None) -> Variable:
    """If `shape` is a tensor, the result has that tensor's shape."""
    model, sizes = (shape, None) if isinstance(shape, Variable) else (None, shape)
    return apply("crop", {"X": x, "Y": model}, {"shape": sizes, "offsets": _corner(x, offsets)}, name)


def crop_tensor(x: Variable, shape: Any = None, offsets: Any = None, name: str | None = None) -> Variable:
    """`shape` and `offsets` may be tensors of integers, or lists that hold some. A size of -1 takes the rest."""
    return apply("crop_tensor", {"X": x}, {"shape": shape, "offsets": _corner(x, offsets)}, name)


def random_crop(x: Variable, shape: Any, seed: Any = None) -> Variable:
    """Crops the last axes to `shape`, at another place for each sample and each run.

    Differs: The startup program must have run, because it sets the seed.
    """
    helper = LayerHelper("random_crop")
    seed, attrs = running_seed(helper, np.random.randint(-65536, 65536) if seed is None else seed)
    return helper.call("random_crop", {"X": x, "Seed": seed}, {"shape": shape, **attrs}, SeedOut=seed)[0]


def running_seed(helper: LayerHelper, start: Any) -> tuple[Variable, dict[str, Any]]:
    """The variable in which an operator leaves the seed for its next run, and the attribute that goes with it."""
    if isinstance(start, Variable):
        return start, {}
    if current_builder().is_eager:
        seed = fill_constant([1], "int64", start)
    else:
        name = unique_name.generate(f"{helper.layer_type}_seed")
        seed = helper.create_global_variable(True, name=name, shape=[1], dtype="int64", stop_gradient=True)
        helper.set_variable_initializer(seed, Constant(start))
    return seed, {"startup_seed": start}
