"""Where 2.x scripts find the role makers."""

from oarlock.paddle.distributed.fleet.base import role_maker
