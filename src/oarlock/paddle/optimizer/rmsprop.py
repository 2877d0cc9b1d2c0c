"""Where Paddle defines RMSProp."""

from oarlock.paddle.optimizer._kinds import RMSProp as RMSProp
