"""The arguments that the optimizers' constructors share."""

from collections.abc import Iterable
from typing import Any

from oarlock.frontend.argument_order import older_order
from oarlock.frontend.optim.clipping import GradientClipBase
from oarlock.frontend.parameters.attr import WeightDecayRegularizer

Decay = WeightDecayRegularizer | None
Clip = GradientClipBase | None

_KINDS: dict[str, Any] = {
    "parameter_list": Iterable,
    "use_nesterov": int,
    "regularization": WeightDecayRegularizer,
    "grad_clip": GradientClipBase,
    "name": str,
}


def before_1_7(*order: str) -> Any:
    """Earlier releases had neither `parameter_list` nor `grad_clip`."""

    def fits(given: dict[str, Any]) -> bool:
        return all(value is None or isinstance(value, _KINDS.get(name, object)) for name, value in given.items())

    return older_order("parameter_list", *order, unless=fits)
