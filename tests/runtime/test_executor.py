import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from recorded.harness import rand, stored

from oarlock.errors import RunError
from oarlock.paddle import fluid

L = fluid.layers


def regression(exe):
    out = L.fc(L.data("x", [3]), 1)
    loss, optimizer = L.mean(L.square(out)), fluid.optimizer.SGD(0.1)
    step = optimizer.minimize(loss)
    exe.run(fluid.default_startup_program())
    return loss, optimizer, step


def test_a_new_batch_size_does_not_compile_again(exe):
    loss, *_ = regression(exe)
    for rows in (1, 5, 2):
        exe.run(feed={"x": rand(rows, 3)}, fetch_list=[loss])
    assert len(fluid.default_main_program().compiled) == 1


def test_an_edit_changes_the_next_run(exe):
    out = L.scale(L.ones([1], "float32"), 2.0)
    assert float(exe.run(fetch_list=[out])[0]) == 2
    out.op.desc._set_attr("scale", 5.0)
    assert float(exe.run(fetch_list=[out])[0]) == 5
    out.persistable = True
    exe.run()
    assert np.array(stored(out.name)).tolist() == [5]


def test_results_share_memory_with_nothing(exe, mode):
    x, weight = L.data("x", [2]), L.create_parameter([2], "float32", default_initializer=fluid.initializer.Constant(1))
    exe.run(fluid.default_startup_program())
    fed = np.zeros((1, 2), "float32")
    for result in exe.run(feed={"x": fed}, fetch_list=[x, L.assign(x), weight, weight]):
        result += 1
        assert result.sum() in (2, 4)
    assert (fed.tolist(), np.array(stored(weight.name)).tolist()) == ([[0, 0]], [1, 1])


@pytest.mark.parametrize(
    "awkward",
    [
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        np.asfortranarray,
        lambda a: a.astype(">f4"),
        lambda a: np.frombuffer(a.tobytes(), "float32").reshape(a.shape),
        np.ndarray.tolist,
    ],
)
def test_any_kind_of_array_can_be_fed(awkward, exe):
    array = rand(2, 3)
    (result,) = exe.run(feed={"x": awkward(array)}, fetch_list=[fluid.data("x", [None, 3]) * 2])
    np.testing.assert_array_equal(result, array * 2)


def test_layers_data_takes_another_shape(exe):
    loss, *_ = regression(exe)
    assert exe.run(feed={"x": rand(2, 1, 3)}, fetch_list=[loss])[0].shape == (1,)


def test_a_fed_rate_stays_in_the_scope(exe):
    _, optimizer, _ = regression(exe)
    rate, before = np.zeros(1, "float32"), np.array(stored("fc_0.w_0"))
    exe.run(feed={"x": rand(2, 3), optimizer._global_learning_rate().name: rate})
    rate += 1
    exe.run(feed={"x": rand(2, 3)})
    np.testing.assert_array_equal(stored("fc_0.w_0"), before)


def test_a_fed_parameter_is_not_written_to(exe, mode):
    regression(exe)
    weights = np.ones((3, 1), "float32")
    exe.run(feed={"x": np.ones((1, 3), "float32"), "fc_0.w_0": weights})
    assert weights.sum() == 3
    np.testing.assert_allclose(np.array(stored("fc_0.w_0")), np.full((3, 1), 0.4), rtol=1e-6)


def test_handles_stay_live_and_set_copies(exe):
    regression(exe)
    handle, values = stored("fc_0.w_0"), np.ones((3, 1), "float32")
    handle.set(values, fluid.CPUPlace())
    exe.run(feed={"x": np.ones((1, 3), "float32")})
    assert values.sum() == 3
    np.testing.assert_allclose(np.array(handle), np.full((3, 1), 0.4), rtol=1e-6)


def test_a_child_scope_trains_its_parents_parameters(exe):
    regression(exe)
    before, child = np.array(stored("fc_0.w_0")), fluid.global_scope().new_scope()
    exe.run(feed={"x": rand(2, 3)}, scope=child)
    assert child.local_var_names() == []
    assert (np.array(stored("fc_0.w_0")) != before).all()


def test_use_prune_trains_only_when_asked(exe):
    loss, _, step = regression(exe)
    fetches = [loss], [loss], [loss, step], [loss]
    losses = [exe.run(feed={"x": rand(2, 3)}, fetch_list=fetch, use_prune=True)[0] for fetch in fetches]
    assert losses[0] == losses[1] > losses[3]
    np.testing.assert_allclose(losses[2], losses[0], rtol=1e-5)  # a replay adds in another order


def test_a_failed_step_changes_nothing(exe, mode):
    label = L.data("label", [1], dtype="int64")
    loss = L.mean(L.cross_entropy(L.fc(L.batch_norm(L.data("x", [3])), 2, act="softmax"), label))
    fluid.optimizer.Adam(L.noam_decay(4, 10)).minimize(loss)
    exe.run(fluid.default_startup_program())
    before = {name: np.array(stored(name)) for name in fluid.global_scope().local_var_names()}
    with pytest.raises(RunError):
        exe.run(feed={"x": rand(2, 3), "label": np.array([[0], [2]])}, fetch_list=[loss])
    np.testing.assert_equal({name: np.array(stored(name)) for name in before}, before)


def test_a_single_result_is_a_number_too(exe):
    (result,) = exe.run(fetch_list=[L.fill_constant([1], "float32", 2.5)])
    assert (float(result), int(result), "%.2f" % result, result[0]) == (2.5, 2, "2.50", 2.5)  # noqa: UP031
    assert float(result * 2 + 1) == 6
    assert type(result.mean()) is np.float32
    assert type(result * np.ones(3)) is np.ndarray
    assert repr(result) == "array([2.5], dtype=float32)"
    assert b"oarlock" not in pickle.dumps({"loss": result}, protocol=2)


def test_unseeded_random_operators_differ_at_each_run(exe, mode):
    outputs = [
        L.uniform_random([4000], min=1, max=3),
        L.gaussian_random([4000], 2, 0.5),
        L.dropout(L.ones([4000], "float32"), 0.3),
    ]
    first, second = exe.run(fetch_list=outputs), exe.run(fetch_list=outputs)
    assert all((a != b).any() for a, b in zip(first, second))
    np.testing.assert_allclose([each.mean() for each in first], [2, 2, 0.7], atol=0.07)
    np.testing.assert_allclose([each.std() for each in first], [3**-0.5, 0.5, 0.21**0.5], atol=0.05)


def test_threads_can_share_an_executor(exe):
    out = L.conv2d(L.data("x", [2, 4, 4]), 2, 3, act="relu")
    exe.run(fluid.default_startup_program())
    inputs = [rand(2, 2, 4, 4, salt=salt) for salt in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: exe.run(feed={"x": x}, fetch_list=[out])[0], inputs))
    np.testing.assert_allclose(results, [exe.run(feed={"x": x}, fetch_list=[out])[0] for x in inputs], atol=1e-6)


def test_compiled_code_goes_with_its_program(exe):
    program = fluid.Program()
    with fluid.program_guard(program):
        exe.run(fetch_list=[L.ones([1], "float32")])
    alive = weakref.ref(next(iter(program.compiled.values())).code.function)
    del program
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("name", ["class", "1st", "图像", "a'); raise SystemExit #", "scale", "device", "None", "_"])
def test_any_name_is_safe_in_generated_code(name, exe):
    out = fluid.data(name, [1]) * 2 + L.uniform_random([1], min=1, max=1)
    assert float(exe.run(feed={name: np.float32([1])}, fetch_list=[out])[0]) == 3
