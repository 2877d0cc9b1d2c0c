"""`paddle.audio`: spectral features, WAV files and two datasets."""

from oarlock.paddle.audio import backends, datasets, features, functional
from oarlock.paddle.audio.backends import info, load, save

__all__ = ["backends", "datasets", "features", "functional", "info", "load", "save"]
