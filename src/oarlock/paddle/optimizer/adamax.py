"""Where Paddle defines Adamax."""

from oarlock.paddle.optimizer._kinds import Adamax as Adamax
