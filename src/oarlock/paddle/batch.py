"""Groups a reader's samples."""

from oarlock.frontend.readers.decorators import batch as batch
