"""Paddle 2's loss scaling in dygraph mode."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oarlock import settings
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, RunError
from oarlock.frontend.mixed_precision import auto_cast
from oarlock.frontend.mode import Untraced, current_tracer
from oarlock.frontend.optim.loss_scaler import all_finite
from oarlock.interrupts import uninterrupted
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable

# What a state dict holds besides the scale. Each is an attribute with `_` before it.
_SAVED = (
    "incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf", "incr_count", "decr_count",
    "use_dynamic_loss_scaling",
)  # fmt: skip
_LARGEST = float(np.finfo("float32").max)


def _parameters(optimizer: Any) -> list[VarBase]:
    listed = optimizer._parameter_list
    return [each for item in listed for each in (item["params"] if isinstance(item, dict) else [item])]


class GradScaler:
    """Multiplies the loss by a scale, divides the gradients by it, and skips each step whose gradients overflow.

    The scale grows after `incr_every_n_steps` good steps in a row, and shrinks after `decr_every_n_nan_or_inf` bad
    ones. Those that are None take the release's defaults. On a CPU it is disabled, and only steps the optimizer.

    Differs: the scale stops growing before it overflows, and nothing is printed when it shrinks.
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float | None = None,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int | None = None,
        decr_every_n_nan_or_inf: int | None = None,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        current_tracer("GradScaler")
        self._enable = bool(enable) and auto_cast.is_available("GradScaler")
        scale, good_steps, bad_steps = settings.current().release.grad_scaler_defaults
        self.set_init_loss_scaling(scale if init_loss_scaling is None else init_loss_scaling)
        self.set_incr_ratio(incr_ratio)
        self.set_decr_ratio(decr_ratio)
        self._incr_every_n_steps = good_steps if incr_every_n_steps is None else incr_every_n_steps
        self._decr_every_n_nan_or_inf = bad_steps if decr_every_n_nan_or_inf is None else decr_every_n_nan_or_inf
        self._use_dynamic_loss_scaling = use_dynamic_loss_scaling
        self._incr_count = self._decr_count = 0
        self._found_inf = self._cache_founf_inf = False  # in the latest step; toolkits read these
        self._overflowed: dict[int, bool] = {}  # by the id of each optimizer whose gradients are unscaled
        self._stepped: set[int] = set()

    @property
    def _scale(self) -> VarBase:
        return current_tracer("GradScaler").tensor(np.array([self._factor], "float32"))

    @_scale.setter
    def _scale(self, value: VarBase) -> None:
        self._factor = float(value)

    def scale(self, var: Variable) -> Variable:
        if not isinstance(var, Variable):
            raise ArgumentTypeError(f"the loss must be a tensor, but got {type(var).__name__}")
        if not self._enable:
            return var
        return (var if var.element_size() >= 4 else var.astype("float32")) * self._factor

    def unscale_(self, optimizer: object) -> None:
        """Divides the gradients now, so that they can be read or clipped before `step`."""
        if not self._enable:
            return
        if id(optimizer) in self._overflowed:
            done = "stepped" if id(optimizer) in self._stepped else "been unscaled"
            raise RunError(f"this optimizer has already {done} since the last update()")
        with Untraced():
            pairs = [
                (parameter, call("scale", {"X": gradient}, {"scale": 1 / self._factor}))
                for parameter in _parameters(optimizer)
                if (gradient := parameter._grad_ivar()) is not None
            ]
            self._overflowed[id(optimizer)] = self._found_inf = bool(pairs) and not all_finite(pairs).numpy().item()
        for parameter, gradient in pairs:
            parameter.track.set_gradient(gradient._data)

    _unscale = unscale_

    @uninterrupted
    def _guarded(self, optimizer: object, update: Callable[[], object], skipped: object) -> object:
        if id(optimizer) in self._stepped:
            raise RunError("this optimizer has already stepped since the last update()")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        self._cache_founf_inf = self._overflowed[id(optimizer)]
        return skipped if self._cache_founf_inf else update()

    def step(self, optimizer: Any) -> None:
        """Takes the place of `optimizer.step`. Call `update` after the last optimizer's."""
        if not self._enable:
            optimizer.step()
            return
        self._guarded(optimizer, optimizer.step, None)
        if not self._use_dynamic_loss_scaling:
            self.update()

    def minimize(self, optimizer: Any, *args: object, **kwargs: object) -> object:
        """Takes the place of `optimizer.minimize`, and updates the scale."""
        if not self._enable:
            return optimizer.minimize(*args, **kwargs)
        result = self._guarded(optimizer, lambda: optimizer.minimize(*args, **kwargs), (None, None))
        self.update()
        return result

    def update(self) -> None:
        """Counts the step as good or bad, and changes the scale if that is due."""
        overflowed = any(self._overflowed.values())
        self._overflowed, self._stepped = {}, set()
        if not (self._enable and self._use_dynamic_loss_scaling):
            return
        self._incr_count, self._decr_count = (0, self._decr_count + 1) if overflowed else (self._incr_count + 1, 0)
        if overflowed and self._decr_count >= self._decr_every_n_nan_or_inf:
            self._factor, self._decr_count = max(self._factor * self._decr_ratio, 1 / _LARGEST), 0
        elif not overflowed and self._incr_count >= self._incr_every_n_steps:
            self._factor, self._incr_count = min(self._factor * self._incr_ratio, _LARGEST), 0

    def state_dict(self) -> dict[str, object]:
        """Empty if it is disabled."""
        if not self._enable:
            return {}
        return {"scale": np.array([self._factor], "float32"), **{name: getattr(self, f"_{name}") for name in _SAVED}}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if not self._enable:
            return
        if missing := [name for name in ("scale", *_SAVED) if name not in state_dict]:
            raise RunError(f"the scaler's state has no {missing[0]!r}", "A disabled scaler saves an empty state.")
        self.set_init_loss_scaling(np.asarray(state_dict["scale"]).item())
        vars(self).update({f"_{name}": state_dict[name] for name in _SAVED})

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """Also sets the scale itself."""
        self._init_loss_scaling, self._factor = new_init_loss_scaling, float(new_init_loss_scaling)

    def get_incr_ratio(self) -> float:
        return self._incr_ratio

    def set_incr_ratio(self, new_incr_ratio: float) -> None:
        if self._enable and not new_incr_ratio > 1:
            raise ArgumentError(f"incr_ratio must be above 1, but got {new_incr_ratio}")
        self._incr_ratio = new_incr_ratio

    def get_decr_ratio(self) -> float:
        return self._decr_ratio

    def set_decr_ratio(self, new_decr_ratio: float) -> None:
        if self._enable and not new_decr_ratio < 1:
            raise ArgumentError(f"decr_ratio must be below 1, but got {new_decr_ratio}")
        self._decr_ratio = new_decr_ratio

    def get_incr_every_n_steps(self) -> int:
        return self._incr_every_n_steps

    def set_incr_every_n_steps(self, new_incr_every_n_steps: int) -> None:
        self._incr_every_n_steps = new_incr_every_n_steps

    def get_decr_every_n_nan_or_inf(self) -> int:
        return self._decr_every_n_nan_or_inf

    def set_decr_every_n_nan_or_inf(self, new_decr_every_n_nan_or_inf: int) -> None:
        self._decr_every_n_nan_or_inf = new_decr_every_n_nan_or_inf
