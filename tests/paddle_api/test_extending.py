"""The half-private API with which programs write their own layers, initializers and optimizers."""

import numpy as np
import pytest
from recorded.harness import rand, stored

from oarlock.paddle import fluid
from oarlock.paddle.fluid.layer_helper import LayerHelper
from oarlock.paddle.fluid.layers.learning_rate_scheduler import _decay_step_counter
from oarlock.paddle.fluid.layers.utils import convert_to_list

L = fluid.layers


def gated(input, param_attr=None, bias_attr=None, act=None, name=None):
    helper = LayerHelper("gated", **locals())
    gate = helper.create_parameter(attr=helper.param_attr, shape=input.shape[1:], dtype=helper.input_dtype())
    out = helper.create_variable_for_type_inference(helper.input_dtype())
    helper.append_op(type="elementwise_mul", inputs={"X": [input], "Y": gate}, outputs={"Out": out}, attrs={"axis": 1})
    return helper.append_activation(helper.append_bias_op(out))


class SignDescent(fluid.optimizer.Optimizer):
    def _create_accumulators(self, block, parameters):
        for parameter in parameters:
            self._add_accumulator("steps", parameter, shape=[1])

    def _append_optimize_op(self, block, param_and_grad):
        parameter, gradient = param_and_grad
        L.increment(self._get_accumulator("steps", parameter))
        L.assign(parameter - L.sign(gradient) * self._create_param_lr(param_and_grad), parameter)


def test_a_layer_of_ones_own(exe):
    out = gated(L.data("x", [3]), fluid.initializer.Constant(2), fluid.initializer.Constant(0.5), "tanh")
    assert (out.name, out.shape) == ("gated_0.tmp_2", (-1, 3))
    exe.run(fluid.default_startup_program())
    np.testing.assert_allclose(
        exe.run(feed={"x": rand(2, 3)}, fetch_list=[out])[0], np.tanh(rand(2, 3) * 2 + 0.5), 1e-5
    )


def test_an_optimizer_and_a_schedule_of_ones_own(exe, mode):
    weight = L.create_parameter([1], "float32", "w", default_initializer=fluid.initializer.Constant(10))
    SignDescent(_decay_step_counter() + 1).minimize(L.mean(L.square(weight)))
    exe.run(fluid.default_startup_program())
    assert [float(exe.run(fetch_list=[weight])[0]) for _ in range(3)] == [9, 7, 4]
    assert np.array(stored("w_steps_0")).tolist() == [3]


def test_arguments_in_the_order_of_earlier_releases():
    x = L.data("x", [3])
    assert L.fc(x, 2, 1, None, None, False, "relu", False, "oldest").name == "oldest.tmp_2"
    assert L.fc(x, 2, 1, None, None, "relu", False, "older").name == "older.tmp_2"
    old = L.batch_norm(x, None, False, 0.9, 1e-5, None, None, "NCHW", False, None, None, None, False, False, True)
    assert old.op.attr("use_global_stats")
    assert L.argsort(x, -1, "sorted")[0].name == "sorted.tmp_0"
    clip = fluid.clip.GradientClipByValue(1)
    attr = fluid.ParamAttr(None, None, 1.0, None, True, clip, False)
    assert (attr.gradient_clip, attr.do_model_average) == (clip, False)


def test_what_paddle_silently_ignores_is_said():
    x = L.data("x", [3])
    with pytest.warns(UserWarning, match="beta=1"):
        L.swish(x, beta=2)


def test_another_program_changes_a_parameter_through_its_clone(exe):
    weight = L.create_parameter([2], "float32", "w", default_initializer=fluid.initializer.Constant(3.0))
    exe.run(fluid.default_startup_program())
    other = fluid.Program()
    with fluid.program_guard(other):
        clone = other.global_block()._clone_variable(weight)
        L.assign(clone * 2, clone)
    exe.run(other)
    np.testing.assert_array_equal(stored("w"), [6, 6])


def test_a_role_set_by_hand_goes_to_the_operators():
    program, x = fluid.default_main_program(), fluid.data("x", [2])
    before, program._current_role = program._current_role, fluid.core.op_proto_and_checker_maker.OpRole.Backward
    L.relu(x)
    program._current_role = before
    L.tanh(x)
    assert [op.attr("op_role") for op in program.global_block().ops] == [1, 0]


def test_a_size_is_repeated_for_each_axis():
    assert (convert_to_list(3, 2, "stride"), convert_to_list((1, 2), 2, "stride")) == ([3, 3], [1, 2])
    for bad in ([1], 1.5, [1, None]):
        with pytest.raises(ValueError, match="stride must be one int or a list of 2"):
            convert_to_list(bad, 2, "stride")
