"""The name of Paddle's compiled module behind `core`. Editors auto-import from it, so some programs use it."""

from oarlock.paddle.fluid.core import *
