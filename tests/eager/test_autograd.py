"""PyLayer and hooks under capture and export, and at their edges. `recorded.eager.autograd` has the rest."""

import gc
import weakref

import numpy as np
import pytest
from recorded.eager import tensor
from recorded.eager.autograd import py_layer

import oarlock
from oarlock import paddle
from oarlock.eager import tape
from oarlock.errors import ArgumentError, ArgumentTypeError, DygraphModeError

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


@pytest.fixture
def reversal():
    return py_layer(lambda ctx, x: x * 1, lambda ctx, gradient: -gradient)


def gradients_of_three_calls(function):
    found = []
    for value in (1, 2, 3):
        x = tensor(value)
        function(x).backward()
        found.append(x.grad.item())
    return found


def test_a_compiled_function_keeps_a_py_layers_backward(reversal):
    assert gradients_of_three_calls(oarlock.compile(lambda x: reversal.apply(x * x) * 3)) == [-6, -12, -18]


def test_a_compiled_function_keeps_a_hook_that_it_registers():
    def function(x):
        square = x * x
        square.register_hook(lambda gradient: gradient * 10)
        return square + x

    assert gradients_of_three_calls(oarlock.compile(function)) == [21, 41, 61]


def test_a_hook_on_a_compiled_result_also_gets_the_gradient_from_inside():
    compiled, seen = oarlock.compile(lambda x: (square := x * x, square * 3), fullgraph=True), []

    def function(x):
        square, tripled = compiled(x)
        square.register_hook(lambda gradient: seen.append(gradient.item()) or gradient * 10)
        return square + tripled

    assert gradients_of_three_calls(function) == [80, 160, 240]
    assert seen == [4, 4, 4] and compiled._cache.hits == 2


def test_a_compiled_function_saves_through_the_hooks():
    compiled = oarlock.compile(lambda x: x * x)
    compiled(tensor(0))

    def function(x):
        with paddle.autograd.saved_tensors_hooks(lambda saved: saved.shape, lambda shape: paddle.full(shape, 7.0)):
            return compiled(x)

    assert gradients_of_three_calls(function) == [14, 14, 14]


def test_a_saved_model_holds_the_forward_function(reversal, tmp_path):
    def function(x):
        square = x * x
        square.register_hook(print)
        return reversal.apply(square) + 1

    paddle.jit.save(paddle.jit.to_static(function), str(tmp_path / "model"), [paddle.static.InputSpec([None])])
    assert paddle.jit.load(str(tmp_path / "model"))(tensor(2, 3)).tolist() == [5, 10]


def test_an_input_that_is_not_changed_keeps_its_own_gradient():
    def forward(ctx, x):
        ctx.mark_not_inplace(x)
        return x

    x = tensor(1)
    middle = x * 2
    (py_layer(forward, lambda ctx, gradient: gradient * 5).apply(middle) + middle).backward()
    assert x.grad.item() == 2 * (5 + 1)


def test_a_leaf_may_be_returned_and_lists_hold_tensors():
    swap = py_layer(lambda ctx, pair: (pair[::-1], "text"), lambda ctx, gradients: gradients[::-1])
    x, y = tensor(1), tensor(2)
    (first, second), text = swap.apply([x, y])
    (first * 3 + second).backward()
    assert (x.grad.item(), y.grad.item(), text, x.is_leaf) == (1, 3, "text", True)


def exponential(keep):
    def forward(ctx, x):
        keep(ctx, y := x.exp())
        return y

    return py_layer(forward, lambda ctx, gradient: gradient * (ctx.saved_tensor() or [ctx.y])[0])


@pytest.mark.parametrize("keep", [lambda ctx, y: ctx.save_for_backward(y), lambda ctx, y: setattr(ctx, "y", y)])
def test_a_second_derivative_passes_through_a_saved_result(keep):
    x = tensor(0.5)
    (first,) = paddle.grad(exponential(keep).apply(x), x, create_graph=True)
    assert paddle.grad(first, x)[0].item() == pytest.approx(np.exp(0.5))


def test_a_saved_result_is_freed_without_the_collector():
    gc.disable()
    try:
        result = exponential(lambda ctx, y: ctx.save_for_backward(y)).apply(tensor(1))
        values = weakref.ref(result._data)
        del result
        assert values() is None
    finally:
        gc.enable()


def test_a_later_write_does_not_change_what_was_saved():
    x = tensor(0)
    result = exponential(lambda ctx, y: ctx.save_for_backward(y)).apply(x)
    result.scale_(3.0).backward()
    assert x.grad.item() == 3


def test_listeners_hear_once_of_nested_passes():
    weight, heard = tensor(2), []

    def backward(ctx, gradient):
        with paddle.enable_grad():
            (weight * 1).backward()
        return gradient

    tape.listeners[backward] = lambda _, leaves: heard.append(set(leaves))
    py_layer(lambda ctx, x: x * 1, backward).apply(x := tensor(1)).backward()
    del tape.listeners[backward]
    assert heard == [{x.track, weight.track}]


def test_wrong_gradients_are_refused():
    with pytest.raises(ArgumentError, match=r"Custom.backward returned float32\[3\] as the gradient of float32\[2\]"):
        py_layer(lambda ctx, x: x * 1, lambda ctx, gradient: tensor(1, 2, 3)).apply(tensor(1, 2)).backward()
    with pytest.raises(ArgumentError, match="returned 1 gradients, but forward got 2 tensors"):
        py_layer(lambda ctx, x, y: x * y, lambda ctx, gradient: gradient).apply(tensor(1), tensor(2)).backward()
    (x := tensor(1)).register_hook(lambda gradient: 1.5)
    with pytest.raises(ArgumentTypeError, match="must return a tensor or None, but returned float"):
        (x * 2).backward()
    assert paddle.is_grad_enabled()


def test_a_py_layer_needs_dygraph_mode(reversal):
    with paddle.fluid.framework._dygraph_guard(None), pytest.raises(DygraphModeError, match=r"Custom\.apply"):
        reversal.apply(paddle.static.data("x", [1]))


def test_a_gradient_mode_as_a_decorator_lasts_for_the_call():
    inside = paddle.set_grad_enabled(False)(paddle.is_grad_enabled)
    assert (paddle.is_grad_enabled(), inside(), paddle.is_grad_enabled()) == (True, False, True)
