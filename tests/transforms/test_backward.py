import numpy as np
import pytest

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.paddle import fluid

L = fluid.layers
X = np.array([0.5, -1.0, 2.0])


def variable(name="x"):
    x = fluid.data(name, [3], "float64")
    x.stop_gradient = False
    return x


def op_types():
    return [op.type for op in fluid.default_main_program().global_block().ops]


def test_fan_out_is_summed(exe, mode):
    x = variable()
    (gradient,) = fluid.gradients(x * x + L.sin(x), x)
    assert gradient.name == "x@GRAD"
    assert op_types()[-1] == "sum"
    np.testing.assert_allclose(exe.run(feed={"x": X}, fetch_list=[gradient])[0], 2 * X + np.cos(X))


def test_derivatives_of_any_order(exe, mode):
    x = variable()
    found = [L.sin(x) * x]
    for _ in range(3):
        found += fluid.gradients(found[-1], x)
    first, second, third = exe.run(feed={"x": X}, fetch_list=found[1:])
    np.testing.assert_allclose(first, np.sin(X) + X * np.cos(X))
    np.testing.assert_allclose(second, 2 * np.cos(X) - X * np.sin(X))
    np.testing.assert_allclose(third, -3 * np.sin(X) - X * np.cos(X))


def test_a_variable_overwritten_by_identical_operators(exe, mode):
    x = variable()
    y = x * 1
    for _ in range(2):
        y.block.append_op("sin", {"X": y}, {"Out": y})
    (gradient,) = fluid.gradients(y, x)
    program = fluid.Program.parse_from_string(x.block.program.desc.serialize_to_string())
    np.testing.assert_allclose(exe.run(program, {"x": X}, [gradient.name])[0], np.cos(np.sin(X)) * np.cos(X))


def test_an_input_overwritten_after_its_use(exe, mode):
    x = variable()
    y = x * 3
    out = L.square(y)
    L.assign(L.zeros([3], "float64"), y)
    np.testing.assert_allclose(exe.run(feed={"x": X}, fetch_list=fluid.gradients(out, x))[0], 18 * X)


def test_several_targets_with_their_own_weights(exe, mode):
    x, weights = variable(), variable("weights")
    doubled = x * 2
    found = fluid.gradients([doubled, L.square(doubled)], [x, doubled], [weights, None])
    by_x, by_doubled = exe.run(feed={"x": X, "weights": X + 1}, fetch_list=found)
    np.testing.assert_allclose(by_doubled, X + 1 + 4 * X)
    np.testing.assert_allclose(by_x, 2 * by_doubled)


def test_what_stops_a_gradient(exe):
    x, unrelated = variable(), variable("unrelated")
    stopped, excluded = x * 2, x * 4
    stopped.stop_gradient = True
    gradient, none = fluid.gradients(stopped + excluded + x * 8, [x, unrelated], no_grad_set={excluded})
    assert none is None
    assert exe.run(feed={"x": X}, fetch_list=[gradient])[0].tolist() == [8, 8, 8]


def test_append_backward_pairs_the_parameters_that_get_a_gradient():
    x = L.data("x", [3])
    L.fc(x, 1, name="unused")
    loss = L.mean(L.fc(x, 1, bias_attr=fluid.ParamAttr(trainable=False)))
    seen = []
    pairs = fluid.backward.append_backward(loss, callbacks=[lambda block, names: seen.extend(names)])
    assert [(param.name, grad.name, grad.shape) for param, grad in pairs] == [("fc_0.w_0", "fc_0.w_0@GRAD", (3, 1))]
    assert op_types()[-4:] == ["fill_constant", "mean_grad", "elementwise_add_grad", "mul_grad"]
    assert seen[0] == "mean_0.tmp_0@GRAD"
    assert seen[-1] == "fc_0.w_0@GRAD"


def test_a_gradient_operator_without_its_forward_one(exe):
    x = variable()
    (gradient,) = fluid.gradients(L.sin(x), x)
    x.block._remove_op(0)
    with pytest.raises(UnsupportedError, match="sin_grad matches no earlier sin"):
        exe.run(feed={"x": X}, fetch_list=[gradient])


def test_minimize_needs_one_number():
    with pytest.raises(ArgumentError, match=r"one number, but 'fc_0.tmp_1' is float32\[-1, 1\]"):
        fluid.optimizer.SGD(0.1).minimize(L.fc(L.data("x", [3]), 1))
