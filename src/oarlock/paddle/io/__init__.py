"""Datasets that are indexed or iterated, their samplers, and the loader that makes batches of them."""

from typing import TYPE_CHECKING

from oarlock.frontend.loaders import datasets as dataset
from oarlock.frontend.loaders import samplers as sampler
from oarlock.frontend.loaders.datasets import *
from oarlock.frontend.loaders.samplers import *
from oarlock.frontend.loaders.workers import get_worker_info
from oarlock.paddle.io.reader import DataLoader

if not TYPE_CHECKING:  # a type checker would miss the names that are added
    __all__ = ["DataLoader", "get_worker_info", *dataset.__all__, *sampler.__all__]
