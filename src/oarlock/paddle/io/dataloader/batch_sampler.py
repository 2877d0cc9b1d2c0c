"""Samplers that yield the indices of whole batches."""

# ruff: noqa: F401

from oarlock.frontend.loaders.samplers import BatchSampler, DistributedBatchSampler
