"""The names at the top of `paddle` that set up the process."""

from oarlock.frontend.flags import get_flags, set_flags
from oarlock.frontend.parameters.lazy import LazyGuard
from oarlock.paddle.device import is_compiled_with_custom_device, is_compiled_with_distribute

__all__ = [
    "LazyGuard", "disable_signal_handler", "get_flags", "is_compiled_with_custom_device",
    "is_compiled_with_distribute", "set_flags",
]  # fmt: skip


def disable_signal_handler() -> None:
    """Does nothing: oarlock installs no handler for crashes that would get in another library's way."""
