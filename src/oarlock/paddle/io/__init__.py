"""Datasets that are indexed or iterated, their samplers, and the loader that makes batches of them."""

from oarlock.paddle.fluid.dataloader import dataset, sampler
from oarlock.paddle.fluid.dataloader.dataset import *
from oarlock.paddle.fluid.dataloader.sampler import *
from oarlock.paddle.fluid.dataloader.workers import get_worker_info
from oarlock.paddle.io._loader import DataLoader

__all__ = ["DataLoader", "get_worker_info"]
__all__ += dataset.__all__
__all__ += sampler.__all__
