"""Loaders and data parallelism give what Paddle gave."""

import pytest
from recorded import feeding, harness
from recorded.compare import approximately

from oarlock import settings

EXPECTED = harness.expected_of("feeding")


@pytest.mark.parametrize("name", feeding.SCENARIOS)
def test_scenario(name, mode):
    settings.configure(release=feeding.SCENARIOS[name][0])
    assert feeding.observe(name) == approximately(EXPECTED[name])
