"""Options for a parameter, and for a layer's output."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.errors import ArgumentError

__all__ = ["Extra", "ExtraAttr", "ExtraLayerAttribute", "Hook", "HookAttr", "Param", "ParamAttr", "ParameterAttribute"]

NORMAL, UNIFORM = 0, 1
Initializer: TypeAlias = Callable[[str], np.ndarray]  # given a parameter's name, returns its first value


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


class HookAttr:
    """A hook on a parameter. The only type, "pruning", zeroes its smallest `sparsity_ratio` when training starts."""

    def __init__(self, type: str, sparsity_ratio: float | None = None) -> None:
        if type != "pruning":
            raise ArgumentError(f"the type of a hook must be 'pruning', but got {type!r}")
        if sparsity_ratio is not None and not 0 <= sparsity_ratio <= 1:
            raise ArgumentError(f"sparsity_ratio must be from 0 to 1, but got {sparsity_ratio}")
        self.type, self.sparsity_ratio = type, sparsity_ratio


class ParameterAttribute:
    """A parameter's name, initial distribution and training options. `attr` holds them under an archive's names."""

    def __init__(
        self,
        name: str | None = None,
        is_static: bool = False,
        initial_std: float | None = None,
        initial_mean: float | None = None,
        initial_max: float | None = None,
        initial_min: float | None = None,
        l1_rate: float | None = None,
        l2_rate: float | None = None,
        learning_rate: float | None = None,
        momentum: float | None = None,
        gradient_clipping_threshold: float | None = None,
        sparse_update: bool = False,
        update_hooks: HookAttr | Sequence[HookAttr] | None = None,
        initializer: Initializer | None = None,
    ) -> None:
        self.attr = _given(
            parameter_name=name,
            gradient_clipping_threshold=gradient_clipping_threshold,
            update_hooks=update_hooks,
            initializer=initializer,
            **_distribution(initial_mean, initial_std, initial_min, initial_max),
        )
        if is_static:
            self.attr["is_static"] = True
        else:
            self.attr |= _given(
                decay_rate_l1=l1_rate, decay_rate=l2_rate, learning_rate=learning_rate, momentum=momentum
            )
        if sparse_update:
            self.attr["sparse_update"] = True

    def set_default_parameter_name(self, name: str) -> None:
        self.attr.setdefault("parameter_name", name)


def _distribution(
    mean: float | None, std: float | None, low: float | None, high: float | None
) -> dict[str, float | None]:
    if mean is not None or std is not None:
        return {"initial_mean": mean, "initial_std": std, "initial_strategy": NORMAL}
    if low is None and high is None:
        return {"initial_smart": True}
    if low is None or high is None or not low < high:
        raise ArgumentError(f"initial_min must be below initial_max, but they are {low} and {high}")
    return {"initial_mean": (low + high) / 2, "initial_std": (high - low) / 2, "initial_strategy": UNIFORM}


class ExtraLayerAttribute:
    """Dropout and gradient clipping for a layer's output.

    Differs: `device` changes nothing, because all layers run on one.
    """

    def __init__(
        self, error_clipping_threshold: float | None = None, drop_rate: float | None = None, device: int | None = None
    ) -> None:
        self.attr = _given(error_clipping_threshold=error_clipping_threshold, drop_rate=drop_rate)
        if error_clipping_threshold is not None and error_clipping_threshold < 0:
            raise ArgumentError(f"error_clipping_threshold cannot be negative, but got {error_clipping_threshold}")
        if drop_rate is not None and not 0 <= drop_rate <= 1:
            raise ArgumentError(f"drop_rate must be from 0 to 1, but got {drop_rate}")


Hook = HookAttr
Param = ParameterAttribute
ParamAttr = ParameterAttribute
Extra = ExtraLayerAttribute
ExtraAttr = ExtraLayerAttribute
