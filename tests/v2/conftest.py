import pytest

from oarlock.paddle.v2 import _flags, _graph


@pytest.fixture(autouse=True)
def fresh_graph():
    _graph.reset_graph()
    _flags._flags.clear()
