"""The compiled module behind `core`. Editors complete imports to it, so programs name it too."""

from oarlock.paddle.fluid.core import *
