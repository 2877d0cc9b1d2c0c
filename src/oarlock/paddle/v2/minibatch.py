"""Groups a reader's samples."""

from oarlock.frontend.readers.decorators import batch

__all__ = ["batch"]
