"""Groups a reader's samples."""

from oarlock.paddle.batch import batch

__all__ = ["batch"]
