"""Where Paddle defines Momentum."""

from oarlock.paddle.optimizer._kinds import Momentum as Momentum
