"""The parts of a DataLoader."""

from oarlock.frontend.loaders.datasets import *
from oarlock.frontend.loaders.samplers import *
from oarlock.frontend.loaders.workers import get_worker_info
