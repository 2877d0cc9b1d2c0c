"""Loaders and data parallelism give what Paddle gave."""

import pytest
from recorded import feeding, harness

from oarlock import settings

EXPECTED = harness.expected_of("feeding")


def approximately(expected):
    if isinstance(expected, dict):
        return {key: approximately(value) for key, value in expected.items()}
    if isinstance(expected, list):
        return list(map(approximately, expected))
    return pytest.approx(expected, rel=2e-5, abs=2e-6) if isinstance(expected, float) else expected


@pytest.mark.parametrize("name", feeding.SCENARIOS)
def test_scenario(name, mode):
    settings.configure(release=feeding.SCENARIOS[name][0])
    assert feeding.observe(name) == approximately(EXPECTED[name])
