"""One pass over a DataLoader."""

# ruff: noqa: F401

from oarlock.frontend.loaders.sample_loader import Epoch as _DataLoaderIterBase
