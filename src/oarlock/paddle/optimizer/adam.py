"""Where Paddle defines Adam."""

from oarlock.paddle.optimizer._kinds import Adam as Adam
