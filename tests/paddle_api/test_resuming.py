"""Optimizer state across builds of a network, master weights, and recomputation."""

import numpy as np
import pytest

from oarlock import errors, paddle

pytestmark = pytest.mark.usefixtures("as_2_4")
eager = pytest.mark.usefixtures("eager_mode")
X = np.sin(np.arange(12.0) ** 2).reshape(4, 3).astype("float32")
OPTIMIZERS = {
    "adam": lambda weights: paddle.optimizer.Adam(0.1, parameters=weights),
    "look ahead": lambda weights: paddle.incubate.LookAhead(paddle.optimizer.Adam(0.1, parameters=weights), k=2),
}


def network():
    return paddle.nn.Sequential(*(paddle.nn.Linear(3, 3) for _ in range(3)))


def train(net, optimizer, dtype="float32"):
    for _ in range(3):
        net(paddle.to_tensor(X).astype(dtype)).sin().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    return np.concatenate([each.astype("float32").numpy().ravel() for each in net.parameters()])


@pytest.mark.parametrize("kind", OPTIMIZERS)
@pytest.mark.parametrize("layers_before", [0, 1, 7])  # with 1, two names now stand for other layers
@eager
def test_state_follows_its_parameters_to_their_new_names(kind, layers_before, tmp_path):
    with paddle.utils.unique_name.guard():
        net = network()
    train(net, optimizer := OPTIMIZERS[kind](net.parameters()))
    paddle.save(optimizer.state_dict(), tmp_path / "state")
    with paddle.utils.unique_name.guard():
        for _ in range(layers_before):
            paddle.nn.Linear(1, 1)
        again = network()
    again.set_state_dict(net.state_dict())
    (resumed := OPTIMIZERS[kind](again.parameters())).set_state_dict(paddle.load(tmp_path / "state"))
    np.testing.assert_array_equal(train(again, resumed), train(net, optimizer))


@eager
def test_state_that_would_fit_several_parameters_is_refused():
    net = network()
    train(net[1], optimizer := OPTIMIZERS["adam"](net.parameters()))
    with pytest.raises(errors.MismatchError, match="would fit several parameters"):
        OPTIMIZERS["adam"](network().parameters()).set_state_dict(optimizer.state_dict())


@eager
def test_master_weights_keep_steps_that_half_precision_would_lose(tmp_path):
    weight = paddle.create_parameter([1], "float16", default_initializer=paddle.nn.initializer.Constant(1.0))
    state = {}
    for _ in range(10):
        optimizer = paddle.optimizer.Momentum(1e-4, 0.0, [weight], multi_precision=True)
        optimizer.set_state_dict(state)
        weight.sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        paddle.save(optimizer.state_dict(), tmp_path / "state")
        state = paddle.load(tmp_path / "state")
    assert f"{weight.name}_fp32_master_0_velocity" in [name.rpartition("_")[0] for name in state]
    assert state["master_weights"][weight.name].item() == pytest.approx(0.999, abs=1e-6)
    assert weight.item() == np.float16(0.999)


@pytest.mark.parametrize("constant", [False, True])
@eager
def test_recomputation_gives_the_same_gradients_and_later_draws(constant):
    def observed(run):
        paddle.seed(3)
        net, x = paddle.nn.Sequential(network(), paddle.nn.Dropout()), paddle.to_tensor(X, stop_gradient=constant)
        first, second = run(lambda x, *, shift: (net(x), net(x + shift[0])), x, shift=[x * 2])
        (first.sin().sum() + second.sum()).backward()
        return [each.grad for each in [*net.parameters(), x][: -1 if constant else None]] + [paddle.rand([2])]

    plain = observed(lambda function, *args, **kwargs: function(*args, **kwargs))
    for found, expected in zip(observed(paddle.distributed.fleet.utils.recompute), plain, strict=True):
        np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=1e-5, atol=1e-6)


def test_a_program_looks_ahead_and_averages(exe):
    weight = paddle.create_parameter([1], "float32", is_bias=True)
    paddle.incubate.LookAhead(paddle.optimizer.SGD(1.0), 0.5, 3).minimize(paddle.mean(weight))
    average, value = paddle.incubate.ModelAverage(0.5), paddle.static.global_scope().find_var
    exe.run(paddle.static.default_startup_program())
    assert [exe.run(fetch_list=[weight])[0].item() for _ in range(4)] == [-1, -2, -2, -3]
    with average.apply(exe):
        assert np.array(value(weight.name).get_tensor()) == -2
    assert np.array(value(weight.name).get_tensor()) == -3


@eager
def test_a_subclass_of_a_clip_decides_and_half_precision_does_not_overflow():
    class Doubled(paddle.nn.ClipGradByGlobalNorm):
        def _dygraph_clip(self, params_grads):
            return [(param, grad * 2) for param, grad in super()._dygraph_clip(params_grads)]

    weights = [paddle.create_parameter([1], dtype, is_bias=True) for dtype in ("float16", "float32")]
    (weights[0].astype("float32") * 300 + weights[1] * 400).backward()
    paddle.optimizer.SGD(1.0, weights, grad_clip=Doubled(1.0), multi_precision=True).step()
    assert [each.item() for each in weights] == pytest.approx([-1.2, -1.6], rel=1e-3)
