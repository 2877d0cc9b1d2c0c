"""2.x's optimizers and schedules."""

from oarlock.paddle.optimizer import lr
from oarlock.paddle.optimizer._kinds import SGD, Adadelta, Adagrad, Adam, Adamax, AdamW, Lamb, Momentum, RMSProp
from oarlock.paddle.optimizer.lbfgs import LBFGS
from oarlock.paddle.optimizer.optimizer import Optimizer

__all__ = [
    "LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "Lamb", "Momentum", "Optimizer", "RMSProp",
]  # fmt: skip
