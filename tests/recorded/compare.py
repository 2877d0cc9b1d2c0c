"""Holds what a sample gave against its record."""

import functools

import numpy as np
import pytest

from recorded import harness

expected_of = functools.cache(harness.expected_of)


def approximately(expected):
    if isinstance(expected, dict):
        return {key: approximately(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(approximately, expected))
    return pytest.approx(expected, rel=2e-5, abs=2e-6) if isinstance(expected, float) else expected


def assert_same(what, got, expected, tolerance):
    if what.startswith("declared"):
        # Where Paddle gives up on a size, or does not say, oarlock may know it.
        assert got["dtype"] == expected["dtype"], what
        assert len(got["shape"]) == len(expected["shape"]), f"{what}: {got} {expected}"
        assert all(size in (ours, -1) for ours, size in zip(got["shape"], expected["shape"])), (
            f"{what}: {got} {expected}"
        )
    elif what == "names":
        assert got == expected
    else:
        assert {**got, "values": None} == {**expected, "values": None}, what
        if expected["dtype"].startswith("float"):
            tolerance = min(tolerance, 1e-7) if expected["dtype"] == "float64" else tolerance
            scale = min(np.abs(expected["values"]).max(initial=0), 10)
            np.testing.assert_allclose(
                got["values"], expected["values"], tolerance, tolerance * max(scale, 1e-3), err_msg=what
            )
        else:
            assert got["values"] == expected["values"], what
