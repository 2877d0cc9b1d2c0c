"""What the recorded samples cannot show of loops, branches and arrays, because Paddle fails or is silent there."""

import gc
import sys
import weakref

import numpy as np
import pytest
import torch
from recorded import harness
from recorded.samples.control.flow import count, dynamic_rnn, in_place, repeat

from oarlock.errors import ArgumentError, ArgumentTypeError, RunError, UnsupportedError
from oarlock.kernels.control.arrays import Element, TensorArray
from oarlock.paddle import fluid

L = fluid.layers
X = harness.rand(4, 3)


def variable():
    return L.data("x", [3], stop_gradient=False)


def sequences(array, *lengths):
    return fluid.create_lod_tensor(array, list(lengths), fluid.CPUPlace())


def test_loop_variables_change_all_at_once(exe, mode):
    _, a, b = L.while_loop(lambda i, a, b: i < 9, lambda i, a, b: [i + 1, a + b, a], [count(0), count(1), count(0)])
    assert np.ravel(exe.run(fetch_list=[a, b])).tolist() == [55, 34]


def test_a_true_branch_may_overwrite_its_condition(exe, mode):
    flag = count(1) > 0
    out = L.cond(flag, lambda: L.cast(L.logical_not(flag, flag), "int64") + 5, lambda: count(7))
    assert exe.run(fetch_list=[out])[0] == 5


@pytest.mark.parametrize("flag", [0, 1])
def test_sparse_gradients_stay_sparse_through_loops_and_branches(flag, exe, mode):
    def gradient(is_sparse):
        def look_up(words):
            return L.embedding(words, [6, 2], is_sparse, param_attr="table")

        main, startup = fluid.Program(), fluid.Program()
        startup.random_seed = 3
        with fluid.program_guard(main, startup), fluid.unique_name.guard():
            words = L.data("words", [1], dtype="int64", lod_level=1)
            extra = L.cond(count(flag) > 0, lambda: L.mean(look_up(words)), lambda: L.ones([1], "float32"))
            found = dict(fluid.backward.append_backward(L.mean(dynamic_rnn(words, project=look_up)) * extra))
        table = found[main.global_block().var("table")]
        assert (table.type == fluid.core.VarDesc.VarType.SELECTED_ROWS) == is_sparse
        exe.run(startup)
        return exe.run(main, {"words": sequences(harness.ids(6, 1, below=5), [2, 3, 1])}, [table])[0]

    dense = gradient(False)
    assert np.abs(dense).max() > 0
    np.testing.assert_allclose(gradient(True), dense, atol=1e-7)


def test_the_gradient_of_a_loop_uses_the_dropout_that_ran(exe, mode):
    x = variable()
    state = x * 1
    repeat(2, lambda _: L.assign(L.dropout(state, 0.3), state))
    out, slope = exe.run(feed={"x": np.ones((50, 3), "float32")}, fetch_list=[state, *fluid.gradients(state, x)])
    assert 0 < out.sum() < out.size
    np.testing.assert_array_equal(slope, out)


@pytest.mark.parametrize("fetched", [[0], [1], [0, 1]])
def test_one_loop_serves_several_gradients(fetched, exe, mode):
    x = variable()
    state = x * 1
    repeat(2, lambda _: L.assign(state * x, state))
    slopes = [fluid.gradients(target, x)[0] for target in (state, state * state)]
    for position, got in zip(fetched, exe.run(feed={"x": X}, fetch_list=[slopes[at] for at in fetched])):
        np.testing.assert_allclose(got, [3 * X**2, 6 * X**5][position], rtol=1e-5)


def test_rules_stop_gradient_and_error_clip_hold_inside_a_body(exe, mode):
    def body(_):
        stopped, clipped = x * 100, x * 1
        stopped.stop_gradient, clipped.error_clip = True, fluid.clip.ErrorClipByValue(0.25)
        L.assign(total + stopped + clipped + L.expand(L.reduce_max(x, 1, True), [1, 3]), total)

    x = variable()
    total = x * 0
    repeat(2, body)
    fluid.backward.append_backward(L.reduce_sum(total), callbacks=[fluid.clip.error_clip_callback])
    # As in Paddle, each of the three tied maxima gets the whole gradient.
    np.testing.assert_allclose(exe.run(feed={"x": np.ones_like(X)}, fetch_list=["x@GRAD"])[0], 2 * (0.25 + 3))


def test_a_training_program_with_a_loop_survives_its_bytes_and_a_clone(exe, mode):
    loss = L.mean(in_place(variable()))
    fluid.optimizer.SGD(0.0).minimize(loss)
    exe.run(fluid.default_startup_program())
    main, names = fluid.default_main_program(), [loss.name, "fc_0.w_0@GRAD"]
    expected = exe.run(main, {"x": X}, names)
    np.testing.assert_equal(
        exe.run(fluid.Program.parse_from_string(main.desc.serialize_to_string()), {"x": X}, names), expected
    )
    np.testing.assert_allclose(exe.run(main.clone(for_test=True), {"x": X}, [loss])[0], expected[0], rtol=1e-6)


def test_a_body_gets_the_passes(exe):
    out = in_place(variable())
    exe.run(fluid.default_startup_program())
    exe.run(feed={"x": X}, fetch_list=[out])
    (plan,) = fluid.default_main_program().compiled.values()
    assert "linear(" in plan.code.bodies[0].source


def test_an_empty_sequence_leaves_a_dynamic_rnn_alone(exe, mode):
    x = L.data("x", [3], lod_level=1, stop_gradient=False)
    out = dynamic_rnn(x)
    fetches = [out, *fluid.gradients(out, x)]
    exe.run(fluid.default_startup_program())
    plain, gappy = (exe.run(feed={"x": sequences(X, each)}, fetch_list=fetches) for each in ([1, 3], [0, 1, 0, 3, 0]))
    np.testing.assert_allclose(gappy, plain, rtol=1e-6)


def test_spare_rows_of_a_first_state_are_left_out(exe, mode):
    x, first = L.data("x", [3], lod_level=1), L.data("first", [3], stop_gradient=False)
    out = dynamic_rnn(x, first)
    fetches = [out, *fluid.gradients(out, first)]
    exe.run(fluid.default_startup_program())

    def run(rows):
        return exe.run(feed={"x": sequences(X, [1, 3]), "first": X[:rows]}, fetch_list=fetches)

    (exact, d_exact), (spare, d_spare) = run(2), run(4)
    np.testing.assert_array_equal(spare, exact)
    np.testing.assert_array_equal(d_spare, np.pad(d_exact, [(0, 2), (0, 0)]))
    with pytest.raises(RunError, match="1 entries for 2 sequences"):
        run(1)


def test_a_static_rnn_may_have_no_output(exe, mode):
    x, rnn = fluid.data("x", [4, 3]), L.StaticRNN()
    total = L.zeros([3], "float32")
    with rnn.step():
        L.assign(total + rnn.step_input(x), total)
    np.testing.assert_allclose(exe.run(feed={"x": X}, fetch_list=[total])[0], X.sum(0), rtol=1e-6)
    with pytest.raises(ArgumentError, match="no output"):
        rnn()


def test_a_step_of_a_dynamic_rnn_costs_the_same_at_any_length(exe):
    x = L.data("x", [3], lod_level=1)
    loss = L.mean(dynamic_rnn(x))
    fluid.optimizer.SGD(0.1).minimize(loss)
    exe.run(fluid.default_startup_program())

    def lines_run(length):
        def trace(*_):
            lines[0] += 1
            return trace

        lines, feed = [0], {"x": sequences(harness.rand(length, 3), [length])}
        sys.settrace(trace)
        try:
            exe.run(feed=feed, fetch_list=[loss])
        finally:
            sys.settrace(None)
        return lines[0]

    lines_run(5)
    assert lines_run(300) < 10.1 * lines_run(30)


def test_arrays_are_values():
    first, second, third = (Element(torch.tensor([number])) for number in range(3))
    base = TensorArray([]).written(0, first)
    longer, other = base.written(1, second), base.written(1, third)
    assert [[int(each.tensor) for each in array] for array in (base, longer, other)] == [[0], [0, 1], [0, 2]]


def test_an_array_is_fetched_as_a_list_and_not_kept(exe, mode):
    x = L.data("x", [3], lod_level=1)
    array = L.array_write(x * 2, count(1), L.array_write(x, count(0)))
    feed = {"x": sequences(X, [1, 3])}
    np.testing.assert_allclose(exe.run(feed=feed, fetch_list=[array])[0], [X, 2 * X])
    (fetched,) = exe.run(feed=feed, fetch_list=[array], return_numpy=False)
    assert isinstance(fetched, fluid.LoDTensorArray)
    assert [each.lod() for each in fetched] == [[[0, 1, 4]]] * 2
    held = weakref.ref(feed.pop("x").value())
    gc.collect()
    assert held() is None


def test_an_error_inside_a_body_names_its_line(exe, mode):
    array = L.array_write(variable(), count(0))
    total = L.zeros([1], "float32")
    repeat(2, lambda step: L.assign(L.mean(L.array_read(array, step)), total))
    with pytest.raises(RunError, match=r"index 1 is out of range for an array of 1(.|\n)*L.array_read\(array, step\)"):
        exe.run(feed={"x": X}, fetch_list=[total])


def test_a_variable_that_no_branch_wrote(exe, mode):
    out = L.create_tensor("float32", "unset")
    with L.Switch() as switch, switch.case(count(0) > 0):
        inner = variable() * 2
        L.assign(inner, out)
    with pytest.raises(RunError, match="'unset' has no value; only a branch"):
        exe.run(feed={"x": X}, fetch_list=[L.mean(out)])
    with pytest.raises(ArgumentError, match="exists only inside a loop or a branch"):
        exe.run(feed={"x": X}, fetch_list=[inner])


def test_a_loop_has_no_second_derivative():
    x = variable()
    (slope,) = fluid.gradients(in_place(x), x)
    with pytest.raises(UnsupportedError, match="while has no second derivative"):
        fluid.gradients(slope, x)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda x: L.While(x), ArgumentTypeError, "one Boolean"),
        (lambda x: L.cond(count(0) > 0, lambda: x, lambda: [x, x]), ArgumentError, r"\. and \[\., \.\]"),
        (lambda x: L.cond(count(0) > 0, lambda: x), ArgumentError, "one function returns None"),
        (lambda x: L.while_loop(lambda a: count(0) > 0, lambda a: [a, a], [x]), ArgumentError, "must be the same"),
        (lambda x: L.switch_case(count(0), [(1, list), (1, list)]), ArgumentError, "two functions for one index"),
        (lambda x: L.DynamicRNN().step_input(x), ArgumentError, "only inside its with block"),
        (lambda x: L.StaticRNN()(), ArgumentError, "only after its with block"),
        (lambda x: L.array_read(x, count(0)), ArgumentError, "expected a tensor array"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_main_block_current(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(variable())
    assert fluid.default_main_program().current_block_idx == 0
