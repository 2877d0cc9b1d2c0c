"""For tests that hold a native kernel against its ATen twin."""

import os

import pytest
import torch

from oarlock.kernels import native, ragged

REQUIRED = os.environ.get("OARLOCK_REQUIRE_NATIVE", "0") != "0"
needs_native = pytest.mark.skipif(not (REQUIRED or native.instruction_sets()), reason="built with no compiler")
on_each_set = pytest.mark.parametrize("instruction_set", native.instruction_sets())


def sequences_with(lengths):
    return ragged.from_offsets(ragged.offsets_of(lengths), torch.device("cpu"))


def seeded(*shape, scale=1.0, salt=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape) + 1000 * salt)) * scale


def assert_twins_agree(instruction_set, compute, tolerance=1e-5):
    """`compute` returns tensors, or a list or dict of them."""
    with native.using(None):
        expected = compute()
    with native.using(instruction_set):
        torch.testing.assert_close(compute(), expected, rtol=tolerance, atol=tolerance, equal_nan=True)
