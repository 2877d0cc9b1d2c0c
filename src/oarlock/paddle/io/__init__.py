"""Datasets that are indexed or iterated, their samplers, and the loader that makes batches of them."""

from oarlock.frontend.loaders import datasets as dataset
from oarlock.frontend.loaders import samplers as sampler
from oarlock.frontend.loaders.datasets import *
from oarlock.frontend.loaders.samplers import *
from oarlock.frontend.loaders.workers import get_worker_info
from oarlock.paddle.io._loader import DataLoader

__all__ = ["DataLoader", "get_worker_info"]
__all__ += dataset.__all__
__all__ += sampler.__all__
