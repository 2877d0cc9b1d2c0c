"""Views under `oarlock.compile` and on the tape. `recorded.eager.views` has what the releases do with them."""

import copy
import pickle

import numpy as np
import pytest
from recorded import eager
from recorded.compare import approximately, expected_of
from recorded.eager import views

import oarlock
from oarlock import paddle

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


@pytest.mark.parametrize("name", views.RESULTS)
def test_a_compiled_function_returns_views(name):
    compiled = oarlock.compile(views.RESULTS[name], fullgraph=True)
    found = [eager.plain(each) for each in views.written_in_turn(compiled)]
    assert found == approximately(expected_of("eager_views")[f"writes-{name}-2.4"])
    assert compiled._cache.hits == 2


def test_two_results_of_a_compiled_function_share_memory():
    @oarlock.compile(fullgraph=True)
    def both(x):
        y = x + 1
        return y.flatten(), y

    for _ in range(2):
        flat, y = both(x := paddle.zeros([1, 2]))
        flat[0] = 5.0
        assert (y.tolist(), x.tolist()) == ([[5, 1]], [[0, 0]])


def test_a_compiled_function_writes_through_a_view():
    @oarlock.compile
    def halve(layer, grid):
        layer.weight.detach().scale_(0.5)
        grid.reshape([2])[1] += 1.0
        return grid * 2

    layer, grid = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(8.0)), paddle.zeros([1, 2])
    assert [halve(layer, grid).tolist() for _ in range(3)] == [[[0, 2]], [[0, 4]], [[0, 6]]]
    assert layer.weight.tolist() == [[1]]


def test_a_graph_is_not_used_for_arguments_that_have_come_to_share_memory():
    @oarlock.compile
    def double_then_add(x, y):
        x.scale_(2.0)
        return x + y

    assert double_then_add(paddle.ones([1]), paddle.ones([1])).item() == 3
    x = paddle.ones([1])
    assert double_then_add(x, x.detach()).item() == 4


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("saved", [0, 1], ids=["tensor", "parameter"])
def test_the_tape_keeps_the_values_that_it_saved(saved, compiled):
    x, multiply = views.sources()[saved], oarlock.compile(paddle.multiply) if compiled else paddle.multiply
    for factor in (1, 2):
        a = paddle.to_tensor(np.ones((1, 2, 2), "float32"), stop_gradient=False)
        product = multiply(a, x)
        x.detach().scale_(2.0)
        product.sum().backward()
        np.testing.assert_array_equal(a.grad, factor * views.counting([1, 2, 2]))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_view_is_on_its_own(duplicate):
    x = paddle.ones([2])
    duplicate(x.detach()).zero_()
    assert x.tolist() == [1, 1]


def test_a_parameter_that_changes_its_dtype_leaves_its_views():
    layer = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(1.0))
    view = layer.weight.detach()
    layer.to(dtype="float64")
    view.zero_()
    assert (layer.weight.item(), layer.weight.dtype, view.dtype) == (1, paddle.float64, paddle.float32)
