"""Reading and writing sound files. The one backend handles WAV."""

from oarlock.errors import UnsupportedError
from oarlock.paddle.audio.backends.wave_backend import AudioInfo, info, load, save

__all__ = ["get_current_backend", "list_available_backends", "set_backend"]


def get_current_backend() -> str:
    return "wave_backend"


def list_available_backends() -> list[str]:
    return [get_current_backend()]


def set_backend(backend_name: str) -> None:
    """Raises: for the backends of the separate package paddleaudio."""
    if backend_name not in list_available_backends():
        raise UnsupportedError(f"the only audio backend is 'wave_backend', so not {backend_name!r}")
