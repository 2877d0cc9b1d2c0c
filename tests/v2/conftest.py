import pytest

from oarlock.paddle.v2 import _flags, _graph


@pytest.fixture(autouse=True)
def fresh_graph():
    _graph.start_afresh()
    _flags._flags.clear()
