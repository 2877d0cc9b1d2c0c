"""Every operator against what the real releases gave: names, shapes, dtypes, LoD, values and gradients."""

import functools

import numpy as np
import pytest
from recorded import harness, lod

from oarlock import settings
from oarlock.ir.schema import REGISTRY

CASES = [(family, name) for family in harness.FAMILIES for name in harness.samples_of(family)]
expected_of = functools.cache(harness.expected_of)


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


@pytest.mark.parametrize(("family", "name"), CASES)
def test_sample(family, name, mode):
    sample, expected = harness.samples_of(family)[name], expected_of(family)[name]
    settings.configure(release=sample.release)
    got = harness.observe(sample)
    assert sorted(got) == sorted(expected)
    for what in reversed(expected):
        assert_same(what, got[what], expected[what], sample.tolerance)


LOD_SAMPLES = lod.samples()
# Here an input tensor hides from Paddle that the rows stay as they are.
KEPT_BEYOND_PADDLE = {"shape/unsqueeze at a tensor/all", "shape/expand by tensors/all"}


@pytest.mark.parametrize("name", LOD_SAMPLES)
def test_lod_goes_where_it_does_in_paddle(name, mode):
    for (level, found), (paddles_level, paddles) in zip(
        lod.observe(LOD_SAMPLES[name]), expected_of("lod")[name], strict=True
    ):
        assert found == paddles or (paddles is None and name in KEPT_BEYOND_PADDLE)
        if level != paddles_level:
            # A dense operator declares its input's level even if it ends the LoD. Paddle declares some too low.
            assert level > paddles_level
            assert found is None or name in KEPT_BEYOND_PADDLE or level == len(found)


def test_every_operator_has_a_sample():
    used = set()
    for family, name in CASES:
        sample = harness.samples_of(family)[name]
        settings.configure(release=sample.release)
        harness.observe(sample, used)
    assert sorted(set(REGISTRY) - used) == []
