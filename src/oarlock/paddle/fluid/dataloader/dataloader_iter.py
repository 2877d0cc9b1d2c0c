"""The type of what `iter(loader)` gives."""

from oarlock.frontend.loaders.sample_loader import _Epoch as _DataLoaderIterBase  # noqa: F401
