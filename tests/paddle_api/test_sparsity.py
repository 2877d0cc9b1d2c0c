"""n:m pruning, against Paddle 2.4."""

import contextlib

import numpy as np
import pytest
from recorded import sparsity as scenarios
from recorded.compare import approximately, expected_of
from recorded.harness import rand

from oarlock import errors, paddle
from oarlock.paddle import fluid
from oarlock.paddle.fluid.contrib.sparsity import supported_layer_list
from oarlock.paddle.static import sparsity

EXPECTED = expected_of("sparsity")


@pytest.fixture(autouse=True)
def own_layer_list(as_2_4, monkeypatch):
    known = supported_layer_list.supported_layers_and_prune_func_map
    monkeypatch.setattr(supported_layer_list, "supported_layers_and_prune_func_map", dict(known))


def is_two_of_four(weight):
    return (np.count_nonzero(np.array(weight).T.reshape(-1, 4), axis=1) == 2).all()


@pytest.mark.parametrize("algorithm", scenarios.ALGORITHMS)
def test_masks(algorithm):
    assert scenarios.masks(algorithm) == EXPECTED[algorithm]


def test_the_best_mask_goes_by_magnitude():
    pattern = np.eye(4) + np.eye(4)[::-1]
    np.testing.assert_array_equal(fluid.contrib.sparsity.get_mask_2d_best(0.1 - 5 * pattern, 2, 4), pattern)


@pytest.mark.parametrize("kind", ["static", "eager"])
@pytest.mark.parametrize("algorithm", scenarios.ALGORITHMS[:2])
def test_pruned_training(algorithm, kind, mode):
    """The record is of a program, because in dygraph mode Paddle freezes a pruned weight after one step."""
    with fluid.dygraph.guard() if kind == "eager" else contextlib.nullcontext():
        assert scenarios.trained(algorithm, kind == "eager") == approximately(EXPECTED[f"trained {algorithm}"])


def classifier():
    x, label = fluid.data("x", [None, 16]), fluid.data("label", [None, 1], "int64")
    logits = fluid.layers.fc(fluid.layers.fc(x, 32, act="relu"), 4)
    rows = rand(64, 16)
    feed = {"x": rows, "label": rows[:, :4].argmax(1)[:, None]}
    return fluid.layers.mean(fluid.layers.softmax_with_cross_entropy(logits, label)), feed


def test_a_pruned_model_learns_and_keeps_its_pattern_through_a_checkpoint(exe, tmp_path):
    loss, feed = classifier()
    sparsity.decorate(fluid.optimizer.Adam(0.03)).minimize(loss)
    program = fluid.default_main_program()
    exe.run(fluid.default_startup_program())
    masks = sparsity.prune_model(program.clone(for_test=True))
    fluid.save(program, tmp_path / "net")
    exe.run(fluid.default_startup_program())
    fluid.load(program, tmp_path / "net", exe)
    losses = [exe.run(feed=feed, fetch_list=[loss])[0].item() for _ in range(60)]
    assert losses[-1] < losses[0] / 10
    assert list(masks) == ["fc_0.w_0", "fc_1.w_0"]
    for name, mask in masks.items():
        weight = np.array(program.global_block().var(name).get_value())
        assert is_two_of_four(weight)
        np.testing.assert_array_equal(weight != 0, mask)


def test_masks_hold_under_minimize_and_travel_in_the_optimizers_state(eager_mode):
    def build():
        with fluid.unique_name.guard():
            layer = paddle.nn.Linear(8, 4)
            return layer, sparsity.decorate(paddle.optimizer.Adam(0.1, parameters=layer.parameters()))

    first, optimizer = build()
    (mask,) = sparsity.prune_model(first).values()
    second, resumed = build()
    with pytest.raises(errors.MismatchError, match=r"linear_0\.w_0\.asp_mask"):
        resumed.set_state_dict({})
    resumed.set_state_dict(optimizer.state_dict())
    for _ in range(2):
        loss = second(paddle.to_tensor(rand(3, 8))).sum()
        loss.backward()
        resumed.minimize(loss)
        np.testing.assert_array_equal(second.weight.numpy() != 0, mask)
    assert not second.weight.stop_gradient


def test_a_missing_mask_is_found_before_anything_is_pruned(eager_mode):
    model = paddle.nn.Sequential(paddle.nn.Linear(4, 4), paddle.nn.Linear(4, 4))
    sparsity.decorate(paddle.optimizer.SGD(parameters=model[0].parameters()))
    with pytest.raises(errors.ArgumentError, match=r"test_sparsity.py:\d+: 'linear_1.w_0' has no mask"):
        sparsity.prune_model(model)
    assert sparsity.calculate_density(model[0].weight) == 1
    sparsity.prune_model(model, with_mask=False)
    assert all(is_two_of_four(layer.weight) for layer in model)


def test_exclusions_belong_to_a_program(exe):
    classifier()
    program = fluid.default_main_program()
    exe.run(fluid.default_startup_program())
    sparsity.set_excluded_layers(program, ["fc_0"])
    sparsity.reset_excluded_layers(fluid.Program())
    assert list(sparsity.prune_model(program, with_mask=False)) == ["fc_1.w_0"]
    sparsity.reset_excluded_layers()
    assert list(sparsity.prune_model(program, with_mask=False)) == ["fc_0.w_0", "fc_1.w_0"]


def test_a_layer_of_ones_own(eager_mode):
    class MyGate(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.weight = self.create_parameter([4, 4])

    gate = MyGate()
    with pytest.warns(UserWarning, match="no weight was pruned"):
        sparsity.prune_model(gate, with_mask=False)
    sparsity.add_supported_layer(MyGate, lambda weight, m, n, algorithm, name: (weight * np.eye(m), np.eye(m)))
    sparsity.prune_model(gate, with_mask=False)
    np.testing.assert_array_equal(gate.weight.numpy() != 0, np.eye(4))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: sparsity.prune_model("net"), "must be a Layer or a Program"),
        (lambda: sparsity.prune_model(fluid.Program(), mask_algo="best"), "one of mask_1d"),
        (lambda: sparsity.prune_model(fluid.Program(), 4, 2), "0 <= n <= m"),
        (lambda: sparsity.set_excluded_layers(fluid.Program(), "fc_0"), "a list of names"),
        (lambda: sparsity.decorate(None), "takes an optimizer"),
        (lambda: sparsity.add_supported_layer(3), "must be a name"),
        (lambda: fluid.contrib.sparsity.get_mask_2d_best(np.ones((8, 8)), 4, 8), "too many patterns"),
        (lambda: fluid.contrib.sparsity.create_mask(np.ones([1] * 5)), "1 to 4 axes"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(errors.OarlockError, match=message):
        mistake()


def test_linear_compares_sizes_only_in_a_run_as_in_paddle(exe):
    out = paddle.nn.Linear(4, 3)(fluid.layers.data("x", [6]))
    assert out.shape == (-1, 3)
    exe.run(fluid.default_startup_program())
    with pytest.raises(errors.OarlockError, match="each row of X has 6 values, but Y expects 4"):
        exe.run(feed={"x": rand(2, 6)}, fetch_list=[out])
