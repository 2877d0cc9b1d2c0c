"""The parts of a DataLoader that reads a dataset."""

from oarlock.paddle.fluid.dataloader.dataset import *
from oarlock.paddle.fluid.dataloader.sampler import *
