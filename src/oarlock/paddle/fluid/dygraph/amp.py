"""The older names of `paddle.amp`."""

from oarlock.frontend.mixed_precision.auto_cast import auto_cast as amp_guard
from oarlock.frontend.mixed_precision.auto_cast import decorate as amp_decorate
from oarlock.frontend.mixed_precision.grad_scaler import GradScaler as AmpScaler

__all__ = ["AmpScaler", "amp_decorate", "amp_guard"]
