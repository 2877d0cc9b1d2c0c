"""`append_backward` and `gradients`."""

from oarlock.frontend.backward import *
from oarlock.frontend.backward import __all__ as __all__
