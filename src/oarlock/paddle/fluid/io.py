"""The reader functions that `fluid.io` also offered."""

from oarlock.paddle.batch import batch as batch
from oarlock.paddle.reader import *
