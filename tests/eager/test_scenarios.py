"""Dygraph programs give what each release gave."""

import pytest
from recorded import eager
from recorded.compare import approximately, expected_of

from oarlock import settings

CASES = [(family, name) for family in eager.FAMILIES for name in eager.scenarios_of(family)]


@pytest.mark.parametrize(("family", "name"), CASES)
def test_scenario(family, name):
    settings.configure(release=eager.release_of(name))
    assert eager.observe(eager.scenarios_of(family)[name]) == approximately(expected_of(f"eager_{family}")[name])
