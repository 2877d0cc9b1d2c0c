"""Saving and loading, and the loaders and reader functions that `fluid.io` also offered."""

from oarlock.frontend.loaders.data_loader import *
from oarlock.frontend.readers.decorators import *
from oarlock.frontend.readers.decorators import batch as batch
from oarlock.frontend.saving.inference_model import *
from oarlock.frontend.saving.program_state import *
from oarlock.frontend.saving.variables import *
from oarlock.paddle.fluid._checkpoint import *
