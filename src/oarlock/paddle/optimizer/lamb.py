"""Where Paddle defines Lamb."""

from oarlock.paddle.optimizer._kinds import Lamb as Lamb
