"""`paddle.incubate`."""

from oarlock.paddle.incubate import asp
