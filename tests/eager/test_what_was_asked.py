"""Where Paddle drops what a program asks of an optimizer or a tensor. The expected values come from the formulas."""

import copy
import pickle

import numpy as np
import pytest
from recorded.eager import tensor
from recorded.harness import stored

from oarlock import errors, paddle, settings
from oarlock.paddle import fluid
from oarlock.paddle.fluid import clip, dygraph, layers, optimizer


def weight(name, size=1, value=1.0, **attr):
    return layers.create_parameter(
        [size], "float32", attr=fluid.ParamAttr(name, fluid.initializer.Constant(value), **attr)
    )


@pytest.fixture(params=["static", "dygraph"])
def train(request, exe):
    """Minimizes the loss that a function builds, and gives the weights' values."""

    def static(stepper, weights, loss, steps=1, **options):
        stepper.minimize(loss(), **options)
        exe.run(fluid.default_startup_program())
        for _ in range(steps):
            exe.run()
        return np.concatenate([np.array(stored(each.name)) for each in weights])

    def eager(stepper, weights, loss, steps=1, **options):
        for _ in range(steps):
            (value := loss()).backward()
            stepper.minimize(value, **options)
        return np.concatenate([each.numpy() for each in weights])

    if request.param == "static":
        yield static
    else:
        with dygraph.guard():
            yield eager


def test_each_parameter_gets_its_own_clip_or_none(train, mode):
    weights = [weight("a", gradient_clip=clip.GradientClipByValue(0.5)), weight("b"), weight("c"), weight("d")]
    clip.set_gradient_clip(clip.GradientClipByGlobalNorm(1.0), weights[1:3])
    got = train(optimizer.SGD(1.0), weights, lambda: sum(map(layers.scale, weights, [9, 3, 4, 9])), 2)
    np.testing.assert_allclose(got, 1 - 2 * np.array([0.5, 0.6, 0.8, 9]), 1e-6, 1e-6)


@pytest.mark.parametrize("option", ["no_grad_set by name", "no_grad_set", "parameter_list"])
def test_minimize_leaves_out_what_it_is_told_to(train, option):
    a, b = weight("a"), weight("b")
    given = {"no_grad_set by name": {"a"}, "no_grad_set": {a}, "parameter_list": [b]}[option]
    got = train(optimizer.SGD(1.0, [a, b]), [a, b], lambda: a + b, 2, **{option.split()[0]: given})
    assert got.tolist() == [1, -1]


def test_no_grad_set_comes_too_late_for_a_computed_tensor(eager_mode):
    w = weight("w")
    (loss := (hidden := w * 2) * 3).backward()
    with pytest.raises(errors.ArgumentError, match="already passed through"):
        optimizer.SGD(1.0).minimize(loss, no_grad_set={hidden})


@pytest.mark.parametrize("release", ["1.6", "1.8"])
def test_ftrl_uses_l2(release, train):
    settings.configure(release=release)
    w = weight("w", value=0.0)
    # After one step with the gradient 4: -(4 - l1) / (4 / rate + 2 * l2).
    assert train(optimizer.Ftrl(0.5, l1=1.0, l2=2.0), [w], lambda: w * 4) == pytest.approx([-3 / 12])


def test_adadelta_scales_its_step_by_the_rate(train, mode):
    weights = [weight("a", value=0.0), weight("b", value=0.0, learning_rate=4.0)]
    got = train(optimizer.Adadelta(0.25, 0.01, 0.5), weights, lambda: sum(weights), 3)
    square = move = whole = 0.0
    for _ in range(3):
        square = (square + 1) / 2
        move = (move + (move + 0.01) / (square + 0.01)) / 2
        whole -= np.sqrt((move + 0.01) / (square + 0.01))
    assert got == pytest.approx([whole / 4, whole], 1e-5)


def test_adadelta_without_a_rate_takes_whole_steps(exe, mode):
    w = weight("w", value=0.0)
    optimizer.Adadelta(0.25, 0.5, 0.5).minimize(w * 1)
    fluid.default_main_program().global_block().ops[-1].inputs.pop("LearningRate")  # as Paddle writes it
    exe.run(fluid.default_startup_program())
    assert exe.run(fetch_list=[w])[0] == pytest.approx([-np.sqrt(0.75)])
    with dygraph.guard():
        assert [paddle.optimizer.Adadelta(*rate).get_lr() for rate in ([], [0.001])] == [1, 0.001]


def test_dpsgd_adds_noise_to_each_element(train):
    w = weight("w", 4000, 0.0)
    stepper = optimizer.Dpsgd(0.5, 1.0, 4.0, 2.0)
    stepper._seed = 1
    got = train(stepper, [w], lambda: layers.reduce_sum(w * 0))
    assert (got.mean(), got.std()) == pytest.approx((0, 0.5 * 2 / 4), abs=0.02)


def test_a_warm_up_begins_at_its_start_and_resumes_whole(eager_mode):
    def stepper():
        return optimizer.SGD(dygraph.LinearLrWarmup(dygraph.ExponentialDecay(1.0, 1, 0.5), 3, 0.1, 0.4, begin=0))

    first, second = stepper(), stepper()
    assert [float(first._learning_rate()) for _ in range(4)] == pytest.approx([0.1, 0.2, 0.3, 0.5**3])
    second.set_dict(first.state_dict())
    assert float(second._learning_rate()) == 0.5**4


@pytest.mark.parametrize("release", settings.RELEASES)
@pytest.mark.parametrize("scheduled", [False, True])
def test_applying_an_average_changes_nothing_else(release, scheduled, exe):
    settings.configure(release=release)
    w = weight("w", value=0.0)
    rate = layers.piecewise_decay([3], [1.0, 2.0]) if scheduled else 1.0
    optimizer.SGD(rate).minimize(layers.mean(-w))
    averages = {decay: optimizer.ExponentialMovingAverage(decay) for decay in (0.5, 0.9)}
    for each in averages.values():
        each.update()
    testing, history = fluid.default_main_program().clone(for_test=True), []
    exe.run(fluid.default_startup_program())
    for expected in [1, 2, 3, 4 + scheduled]:
        history += exe.run(fetch_list=[w])[0].tolist()
        assert history[-1] == expected
        exe.run(testing)
        for decay, each in averages.items():
            with each.apply(exe):
                mean = np.average(history[::-1], weights=decay ** np.arange(len(history)))
                assert np.array(stored("w")) == pytest.approx([mean], 1e-5)


def test_an_average_warms_up_on_an_integer_counter(exe):
    w = weight("w")
    optimizer.ExponentialMovingAverage(0.9, layers.autoincreased_step_counter()).update()
    exe.run(fluid.default_startup_program())
    exe.run()
    assert np.array(stored(f"{w.name}_ema_0")) == pytest.approx([1 - 2 / 11])


def test_lookahead_starts_from_loaded_weights(exe, mode):
    w = weight("w", value=0.0)
    optimizer.LookaheadOptimizer(optimizer.SGD(1.0), 0.5, 2).minimize(layers.mean(w))
    exe.run(fluid.default_startup_program())
    fluid.global_scope().find_var("w").get_tensor().set(np.array([10], "float32"), fluid.CPUPlace())
    assert [exe.run(fetch_list=[w])[0].item() for _ in range(4)] == [9, 9, 8, 8]


@pytest.mark.parametrize("release", settings.RELEASES)
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_copies_have_state_of_their_own(release, copied, eager_mode):
    settings.configure(release=release)
    second = copied(first := weight("w", value=0.0))
    stepper = optimizer.Momentum(1.0, 0.5, parameter_list=[first, second])
    for _ in range(2):
        (loss := first - second).backward()
        stepper.minimize(loss)
        stepper.clear_gradients()
    assert (float(first), float(second)) == (-2.5, 2.5)


def test_a_copy_takes_state_that_was_saved_under_the_name_of_its_original(as_2_4, eager_mode):
    twin = copy.deepcopy(weight("w", value=0.0))
    stepper = paddle.optimizer.Momentum(1.0, 0.5, [twin])
    stepper.set_state_dict({"w_velocity_0": np.array([4], "float32")})
    twin.backward()
    stepper.step()
    assert float(twin) == -3


def test_a_group_keeps_what_its_parameters_ask_for(as_2_4, eager_mode):
    a, b = weight("a", learning_rate=0.25), weight("b", regularizer=paddle.regularizer.L2Decay(2.0))
    (a + b).backward()
    paddle.optimizer.SGD(1.0, [{"params": [a, b]}]).step()
    assert (float(a), float(b)) == (0.75, -2)
    paddle.optimizer.AdamW(1.0, parameters=[{"params": [a], "weight_decay": None}], weight_decay=0.5).step()
    assert float(a) == pytest.approx(0.75 * (1 - 0.25 * 0.5) - 0.25)


@pytest.mark.parametrize("release", ["1.6", "1.8"])
def test_a_second_backward_is_right_or_raises(release, eager_mode):
    settings.configure(release=release)
    x, w = tensor(2), tensor(3)
    first, second = x * x, w * w
    first.backward()
    first.backward()
    second.backward()
    assert (x.gradient(), w.gradient()) == (4, 6)
    w.clear_gradient()
    for loss in (first, second):
        with pytest.raises(errors.RunError, match="retain_graph"):
            loss.backward()


def test_stopping_a_leaf_keeps_the_gradient_that_it_has(as_2_4, eager_mode):
    x, w = tensor(2), tensor(3)
    (x * w).backward()
    loss, x.stop_gradient = x * w, True
    loss.backward()
    assert (float(x.grad), float(w.grad)) == (3, 4)


def test_no_grad_covers_a_generator_and_not_its_caller(eager_mode):
    @dygraph.no_grad
    def scaled(x):
        try:
            while True:
                x = x * (yield x * 1)
        except KeyError:
            yield x * 1

    generator = scaled(tensor(2))
    seen = [next(generator), tensor(1) * 1, generator.send(3), generator.throw(KeyError())]
    generator.close()
    assert [(float(each), each.stop_gradient) for each in seen] == [(2, True), (1, False), (6, True), (6, True)]


@pytest.mark.parametrize("release", ["1.8", "2.4"])
def test_a_number_keeps_its_value(release, eager_mode):
    settings.configure(release=release)
    count = tensor(4, dtype="int64", constant=True)
    assert [bool(tensor(each)) for each in (-1, 0, 1)] == [False, False, True]
    assert [bool(each) for each in (count < 4.5, count == 4.5, count >= np.float32(4.5))] == [True, False, False]
    large = 2**40 + 1
    assert [int(each) for each in (count + large, large - count, count * large)] == [4 + large, large - 4, 4 * large]


def test_in_1_8_grad_is_an_attribute_like_any_other(eager_mode):
    settings.configure(release="1.8")
    x = tensor(3)
    (x * x).backward()
    assert not hasattr(x, "grad")
    for note in (np.zeros(2), tensor(5)):
        x.grad = note
        assert x.grad is note
        assert x.gradient() == [6]


def test_integers_meet_fractions_as_floats(as_2_4, eager_mode):
    counts = paddle.to_tensor([4, 9])
    assert counts.pow(0.5).tolist() == [2, 3]
    assert paddle.where(counts > 5, counts, 0.5).tolist() == [0.5, 9]


def test_a_saved_function_takes_its_inputs_in_the_order_of_its_parameters(as_2_4, eager_mode, tmp_path):
    @paddle.jit.to_static
    def difference(z, a):
        return z - a

    one, five = paddle.ones([1]), paddle.full([1], 5.0)
    difference(a=one, z=five)
    paddle.jit.save(difference, str(tmp_path / "model"))
    assert float(paddle.jit.load(str(tmp_path / "model"))(five, one)) == 4


def test_a_saved_function_keeps_its_stopped_gradients(as_2_4, eager_mode, tmp_path):
    def partly_stopped(x):
        y = x * 2
        y.stop_gradient = True
        with paddle.no_grad():
            z = x * 4
        return (x.detach() + y + z) * x

    paddle.jit.save(partly_stopped, str(tmp_path / "model"), [paddle.static.InputSpec([1])])
    loaded, x = paddle.jit.load(str(tmp_path / "model")), tensor(3)
    loaded(x).backward()
    assert float(x.grad) == 21


def changing_in_place(x):
    y = x * 1
    y.add_(x)
    if x.sum() > 0:
        y.scale_(3.0)
    y.unsqueeze_(0)
    x.exp().zero_()
    return paddle.concat([y, y], 1)


def test_a_saved_function_keeps_its_changes_in_place(as_2_4, eager_mode, tmp_path):
    paddle.jit.save(changing_in_place, str(tmp_path / "model"), [paddle.static.InputSpec([None])])
    loaded = paddle.jit.load(str(tmp_path / "model"))
    assert [loaded(tensor(each)).tolist() for each in (1, -1)] == [[[6, 6]], [[-2, -2]]]
