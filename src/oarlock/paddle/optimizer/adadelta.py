"""Where Paddle defines Adadelta."""

from oarlock.paddle.optimizer._kinds import Adadelta as Adadelta
