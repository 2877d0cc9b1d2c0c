"""Where Paddle defines SGD."""

from oarlock.paddle.optimizer._kinds import SGD as SGD
