"""Turning samples into a batch."""

# ruff: noqa: F401

from oarlock.frontend.loaders.collate import default_collate_fn, default_convert_fn
