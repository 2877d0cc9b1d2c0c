"""Saving and loading, and the loaders and reader functions that `fluid.io` also offered."""

from oarlock.ir import scope_access as _scope_access
from oarlock.paddle.batch import batch as batch
from oarlock.paddle.fluid import _scope_values
from oarlock.paddle.fluid._checkpoint import *
from oarlock.paddle.fluid._inference_model import *
from oarlock.paddle.fluid._program_state import *
from oarlock.paddle.fluid._saved_variables import *
from oarlock.paddle.fluid.reader import *
from oarlock.paddle.reader import *

_scope_access.switch(_scope_values)
