"""Where Paddle defines AdamW."""

from oarlock.paddle.optimizer._kinds import AdamW as AdamW
