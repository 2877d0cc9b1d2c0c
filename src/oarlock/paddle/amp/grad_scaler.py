"""Loss scaling, in the module where Paddle defines it."""

from oarlock.frontend.mixed_precision.grad_scaler import GradScaler

__all__ = ["AmpScaler", "GradScaler"]

AmpScaler = GradScaler
