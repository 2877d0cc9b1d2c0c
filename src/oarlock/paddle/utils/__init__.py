"""Small aids to a training script."""

from oarlock.paddle.fluid.framework import require_version
from oarlock.paddle.utils import plot, unique_name
from oarlock.paddle.utils.plot import Ploter

__all__ = ["Ploter", "require_version"]
