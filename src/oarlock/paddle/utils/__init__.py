"""Small aids to a training script."""

from oarlock.paddle.utils import plot
from oarlock.paddle.utils.plot import Ploter

__all__ = ["Ploter"]
