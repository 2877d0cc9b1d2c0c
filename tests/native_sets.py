"""For tests that hold a native kernel against its ATen twin."""

import contextlib
import os
from unittest import mock

import pytest
import torch

from oarlock.kernels import native
from oarlock.kernels.sequence import ragged

REQUIRED = os.environ.get("OARLOCK_REQUIRE_NATIVE", "0") != "0"
needs_native = pytest.mark.skipif(not (REQUIRED or native.instruction_sets()), reason="built with no compiler")
on_each_set = pytest.mark.parametrize("instruction_set", native.instruction_sets())


@contextlib.contextmanager
def native_calls(instruction_set, threads):
    """Runs the block on this set and this many threads, and lists the native kernels that it calls."""
    calls, before = [], torch.get_num_threads()

    def noting(kernel, *arguments, call=native.call):
        calls.append(kernel)
        return call(kernel, *arguments)

    torch.set_num_threads(threads)
    try:
        with native.using(instruction_set), mock.patch.object(native, "call", noting):
            yield calls
    finally:
        torch.set_num_threads(before)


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
