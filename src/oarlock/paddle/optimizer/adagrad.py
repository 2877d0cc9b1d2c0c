"""Where Paddle defines Adagrad."""

from oarlock.paddle.optimizer._kinds import Adagrad as Adagrad
