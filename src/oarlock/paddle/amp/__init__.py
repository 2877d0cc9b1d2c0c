"""Mixed precision on a GPU."""

from oarlock.frontend.mixed_precision.grad_scaler import GradScaler
from oarlock.frontend.places import Place, expected_place, place_named
from oarlock.paddle.amp.auto_cast import auto_cast, decorate

__all__ = ["GradScaler", "auto_cast", "decorate", "is_bfloat16_supported", "is_float16_supported"]

AmpScaler, amp_decorate, amp_guard = GradScaler, decorate, auto_cast


def is_float16_supported(device: Place | str | None = None) -> bool:
    """Whether `auto_cast` has any effect on the device, by default the current one."""
    return (expected_place() if device is None else place_named(device)).device != "cpu"


is_bfloat16_supported = is_float16_supported
