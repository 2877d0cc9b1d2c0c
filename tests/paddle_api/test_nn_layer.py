"""What no recording covers: random layers, by their statistics, and the bookkeeping of `nn.Layer`."""

import copy

import numpy as np
import pytest
from recorded.harness import rand

import oarlock
from oarlock import paddle, settings
from oarlock.errors import OarlockError
from oarlock.paddle import nn

F, tensor = nn.functional, paddle.to_tensor


@pytest.fixture(autouse=True)
def _dygraph():
    settings.configure(release="2.4")
    with paddle.fluid.dygraph.guard(), paddle.fluid.unique_name.guard():
        paddle.seed(1)
        yield


def with_buffers():
    model = nn.Sequential(("first", nn.Linear(2, 3)), ("rest", nn.LayerDict({"act": nn.LeakyReLU(0.5)})))
    model.first.register_buffer("kept", tensor(rand(2)))
    model.first.register_buffer("passing", tensor(rand(3)), persistable=False)
    return model


def test_buffers_children_and_repr():
    model, seen = with_buffers(), []
    assert list(model.state_dict()) == ["first.weight", "first.bias", "first.kept"]
    assert [name for name, _ in model.named_buffers()] == ["first.kept", "first.passing"]
    assert model.apply(lambda layer: seen.append(type(layer).__name__)) is model
    assert seen == ["Linear", "LeakyReLU", "LayerDict", "Sequential"]
    assert repr(model.rest) == "LayerDict(\n  (act): LeakyReLU(negative_slope=0.5)\n)"
    assert {each.dtype for each in copy.deepcopy(model).to(dtype="float64").state_dict().values()} == {paddle.float64}


def test_set_state_dict_skips_what_does_not_fit():
    model = with_buffers()
    weight = model.first.weight.numpy()
    with pytest.warns(UserWarning) as heard:
        model.set_state_dict({"first.weight": rand(3, 3), "first.kept": rand(2, salt=1)})
    assert "lacks 'first.bias'" in str(heard[0].message) and "shape for 'first.weight'" in str(heard[1].message)
    assert (model.first.weight.numpy() == weight).all() and (model.first.kept.numpy() == rand(2, salt=1)).all()


def test_a_state_dict_that_fits_nothing_is_refused_unless_it_has_just_filled_another_layer():
    network, state = nn.Sequential(("only_here", nn.Linear(2, 3, bias_attr=False))), {"only_here.weight": rand(2, 3)}
    with pytest.raises(OarlockError, match="no weight matches"):
        nn.PReLU().set_state_dict(state)
    network.set_state_dict(state)
    nn.MSELoss().set_state_dict(state)
    with pytest.warns(UserWarning, match="lacks '_weight'"):
        nn.PReLU().set_state_dict(state)
    for other in ({"model": state}, {"only_here.weight": rand(2, 3, salt=1)}, {}):
        with pytest.raises(OarlockError, match="no weight matches"):
            nn.PReLU().set_state_dict(other)


def test_eval_leaves_gradients_and_other_layers_alone():
    resting, working, x = nn.Sequential(nn.Linear(4, 4), nn.Dropout()), nn.Dropout(), tensor(rand(50, 4))
    resting.eval()
    resting(x).backward()
    assert (resting[0].bias.gradient() == 50).all() and (working(x).numpy() == 0).any()


def test_dropout_of_channels_and_of_selu():
    out = nn.Dropout2D(0.25)(tensor(np.ones((40, 50, 2, 2), "float32"))).numpy()
    assert (out == out[..., :1, :1]).all() and np.unique(out) == pytest.approx([0, 4 / 3])
    assert out.mean() == pytest.approx(1, abs=0.06)
    out = nn.AlphaDropout(0.3)(tensor(np.random.RandomState(0).randn(20000).astype("float32"))).numpy()
    assert (out.mean(), out.std()) == pytest.approx((0, 1), abs=0.04)


def test_random_activations():
    picks = F.gumbel_softmax(tensor(np.log(np.tile(np.float32([0.2, 0.8]), (4000, 1)))), hard=True).numpy()
    assert set(picks.flat) == {0, 1} and picks.mean(0) == pytest.approx([0.2, 0.8], abs=0.03)
    slopes = -nn.RReLU(0.2, 0.4)(tensor(-np.ones(2000, "float32"))).numpy()
    assert (slopes.min(), slopes.mean(), slopes.max()) == pytest.approx((0.2, 0.3, 0.4), abs=0.01)


@pytest.mark.parametrize(
    ("kind", "variance"),
    [("KaimingNormal", 2 / 200), ("KaimingUniform", 2 / 200), ("XavierNormal", 2 / 250), ("Orthogonal", 1 / 200)],
)
def test_initializers_can_be_called_on_a_parameter(kind, variance):
    weight = nn.Linear(200, 50, nn.initializer.Constant(1)).weight
    getattr(nn.initializer, kind)()(weight)
    assert weight.numpy().var() == pytest.approx(variance, rel=0.06)
    if kind == "Orthogonal":
        np.testing.assert_allclose(weight.numpy().T @ weight.numpy(), np.eye(50), atol=1e-5)


def test_the_global_initializer_yields_only_to_an_attribute():
    nn.initializer.set_global_initializer(nn.initializer.Constant(2))
    try:
        plain, chosen = nn.Conv1D(1, 1, 1), nn.Linear(1, 1, nn.initializer.Constant(3))
    finally:
        nn.initializer.set_global_initializer(None)
    assert list(map(float, [plain.weight, plain.bias, chosen.weight])) == [2, 0, 3]


def test_weight_norm_and_spectral_norm():
    linear, x = nn.Linear(3, 2, nn.initializer.Assign(rand(3, 2))), tensor(np.eye(3, dtype="float32"))
    nn.utils.weight_norm(linear, dim=1).weight_g.set_value(np.float32([1, 2]))
    expected = rand(3, 2) / np.linalg.norm(rand(3, 2), axis=0) * [1, 2]
    np.testing.assert_allclose(linear(x), expected, 1e-5)
    np.testing.assert_allclose(nn.utils.remove_weight_norm(linear)(x), expected, 1e-5)
    np.testing.assert_allclose(
        nn.utils.spectral_norm(linear, n_power_iterations=50)(x), expected / np.linalg.norm(expected, 2), 1e-4
    )


def test_an_activation_in_place():
    x = tensor(np.float32([-1, 2]), stop_gradient=False)
    doubled = x * 2
    assert F.relu_(doubled) is doubled
    doubled.backward()
    assert (doubled.numpy().tolist(), x.gradient().tolist()) == ([0, 4], [0, 2])


def test_clipping_spares_a_parameter_that_needs_none():
    linear = nn.Linear(1, 1, nn.initializer.Constant(0), paddle.ParamAttr(need_clip=False))
    loss = linear(tensor(np.float32([[3]]))) * 2
    loss.backward()
    paddle.fluid.optimizer.SGD(1.0, linear.parameters(), grad_clip=nn.ClipGradByGlobalNorm(0.5)).minimize(loss)
    assert [float(linear.weight), float(linear.bias)] == pytest.approx([-0.5, -2])


def test_parameters_as_a_vector():
    linear = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(tensor(rand(6)), linear.parameters())
    assert (linear.bias.numpy() == rand(6)[4:]).all()
    assert (nn.utils.parameters_to_vector(linear.parameters()).numpy() == rand(6)).all()


def test_a_captured_layer_sees_a_changed_option():
    layer, x = nn.LeakyReLU(0.5), tensor(np.float32([-2]))
    compiled = oarlock.compile(lambda x: layer(x))
    assert [float(compiled(x)) for _ in range(3)] == [-1] * 3
    layer._negative_slope = 0.25
    assert float(compiled(x)) == -0.5


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: nn.Linear(2, 2)(rand(1, 2)), "expected a tensor"),
        (lambda: nn.Conv2D(3, 4, 1, groups=2), "2 groups"),
        (lambda: nn.BatchNorm2D(2)(tensor(rand(2, 2))), "needs 4 axes"),
        (lambda: nn.LSTM(3, 2)(tensor(rand(1, 2, 4))), "4 features"),
        (lambda: nn.MSELoss("most")(tensor(rand(2)), tensor(rand(2))), "reduction must be"),
        (lambda: nn.ReLU(inplace=True), "inplace"),
    ],
)
def test_misuse_names_the_cause_and_the_line(misuse, cause):
    with pytest.raises(OarlockError, match=rf"(?s)test_nn_layer.py:\d+.*{cause}"):
        misuse()
