import numpy as np
import pytest
from recorded import nn_cases
from recorded.compare import expected_of

from oarlock import settings


@pytest.fixture(autouse=True)
def _release():
    settings.configure(release="2.4")


@pytest.mark.parametrize("mode", ["eager", "static"])
@pytest.mark.parametrize("name", nn_cases.CASES)
def test_case_matches_paddle(name, mode):
    """Only one record is kept where Paddle's modes agree, or where it runs in only one."""
    records = expected_of("nn_cases")[name]
    got, expected = nn_cases.observe(name, mode), records.get(mode) or next(iter(records.values()))
    assert (got["state"], got["shapes"]) == (expected["state"], expected["shapes"])
    np.testing.assert_allclose(got["values"], expected["values"], 1e-4, 1e-5)
