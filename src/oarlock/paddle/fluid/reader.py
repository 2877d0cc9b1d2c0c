"""`DataLoader.from_generator`, and `PyReader`, its older spelling."""

# ruff: noqa: F401

from oarlock.frontend.loaders.data_loader import *
from oarlock.frontend.loaders.data_loader import GeneratorLoader
from oarlock.frontend.loaders.data_loader import __all__ as __all__
from oarlock.frontend.loaders.multi_slot import DatasetLoader
from oarlock.ir.unique_name import UniqueNameGenerator
from oarlock.ir.variable import Variable
