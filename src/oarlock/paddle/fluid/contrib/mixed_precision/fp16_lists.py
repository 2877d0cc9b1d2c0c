"""Which operators may run in low precision."""

# ruff: noqa: F401

from oarlock.frontend.mixed_precision.op_lists import AutoMixedPrecisionLists, CustomOpLists
