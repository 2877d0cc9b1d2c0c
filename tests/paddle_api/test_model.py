"""`paddle.Model` beyond the recorded scenarios: bad input, and where it differs from Paddle."""

import sys
from unittest import mock

import numpy as np
import pytest
from recorded.eager.hapi import X, Y, classifier, in_mode, samples

from oarlock import paddle
from oarlock.errors import ArgumentError, MismatchError, RunError
from oarlock.paddle import callbacks, nn

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")


@pytest.fixture(params=["dygraph", "static"])
def either_mode(request, as_2_4, eager_mode):
    with in_mode(request.param):
        yield


def loss_of(model):
    return model.eval_batch([X], [Y])[0][0].item()


class Counter(callbacks.Callback):
    steps = 0

    def on_train_batch_end(self, step, logs=None):
        self.steps += 1


def test_num_iters_counts_only_training_and_a_stopped_model_trains_again():
    model, counter = classifier(), Counter()
    model.fit(samples(), samples(), 2, verbose=0, callbacks=counter, num_iters=7)
    assert counter.steps == 7
    model.fit(samples(), samples(), 5, 3, verbose=0, callbacks=[counter, callbacks.EarlyStopping(verbose=0)])
    assert counter.steps == 7 + 2
    model.fit(samples(), None, 5, 3, verbose=0, callbacks=counter)
    assert counter.steps == 7 + 2 + 6


def test_a_pass_forgets_what_the_batch_methods_counted():
    model = classifier()
    before = model.evaluate(samples(4), verbose=0)
    model.eval_batch([X], [Y])
    assert model.evaluate(samples(4), verbose=0) == before


def test_a_stream_of_samples_is_batched():
    class Stream(paddle.io.IterableDataset):
        def __iter__(self):
            return zip(X, Y)

    streamed, indexed = classifier(), classifier()
    streamed.fit(Stream(), batch_size=4, verbose=0)
    indexed.fit(samples(), batch_size=(4, 1), shuffle=False, verbose=0)
    assert loss_of(streamed) == loss_of(indexed)


@pytest.mark.usefixtures("either_mode")
def test_a_lower_rate_takes_effect():
    model, plateau = classifier(), callbacks.ReduceLROnPlateau(factor=0.0, patience=1, verbose=0, min_delta=np.inf)
    before = loss_of(model)
    model.evaluate(samples(), verbose=0, callbacks=plateau)
    model.train_batch([X], [Y])
    assert loss_of(model) == before


@pytest.mark.usefixtures("either_mode")
@pytest.mark.filterwarnings("ignore:.*has no effect on a CPU")
@pytest.mark.parametrize("level", ["O1", "O2"])
def test_mixed_precision_follows_float32(level):
    exact, mixed = classifier(), classifier()
    optimizer = paddle.optimizer.Momentum(0.1, parameters=mixed.parameters())
    mixed.prepare(optimizer, mixed._loss, mixed._metrics, {"level": level, "init_loss_scaling": 8.0})
    first = loss_of(exact)
    losses = [[model.train_batch([X], [Y])[0][0].item() for _ in range(3)] for model in (exact, mixed)]
    np.testing.assert_allclose(*losses, atol=3e-3)
    assert losses[1][-1] < first - 0.02


def test_a_file_that_does_not_fit_changes_nothing_unless_skipped(tmp_path):
    trained = classifier()
    trained.train_batch([X], [Y])
    trained.save(tmp_path / "v1.5")
    model = paddle.Model(nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 2)))
    before = [each.numpy() for each in model.parameters()]
    with pytest.raises(MismatchError, match=r"test_model.py.*has '2.weight' as \[5, 3\], not \[5, 2\]"):
        model.load(tmp_path / "v1.5")
    np.testing.assert_array_equal(model.parameters()[0], before[0])
    with pytest.warns(UserWarning, match="keeps its value"):
        model.load(tmp_path / "v1.5.pdparams", skip_mismatch=True)
    np.testing.assert_array_equal(model.parameters()[0], trained.parameters()[0])
    np.testing.assert_array_equal(model.parameters()[2], before[2])


def test_the_inputs_come_from_the_first_batch(tmp_path):
    model = paddle.Model(nn.Linear(4, 2))
    with pytest.raises(RunError, match="shapes of the inputs are not known"):
        model.save(tmp_path / "net", training=False)
    (expected,) = model.predict_batch(X)
    with pytest.warns(UserWarning, match=r"\[\[10, 4\]\]"):
        model.save(tmp_path / "net", training=False)
    np.testing.assert_allclose(paddle.jit.load(tmp_path / "net")(paddle.to_tensor(X)), expected, 1e-5)


def test_mistakes_are_named():
    model = paddle.Model(nn.Linear(4, 2))
    with pytest.raises(RunError, match=r"Model\.prepare"):
        model.fit(samples(), verbose=0)
    with pytest.raises(TypeError, match="instance of"):
        model.prepare(metrics=paddle.metric.Accuracy)
    with pytest.raises(ArgumentError, match="no option 'scale'"):
        model.prepare(amp_configs={"scale": 2})
    with pytest.raises(ArgumentError, match="3 samples gives no batch of 4"):
        model.fit(samples(3), batch_size=4, drop_last=True)


def test_dashboards_get_each_step_and_each_evaluation(monkeypatch):
    visualdl, wandb = mock.Mock(), mock.Mock(run=None)
    monkeypatch.setitem(sys.modules, "visualdl", visualdl)
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    model, writer, run = classifier(), visualdl.LogWriter.return_value, wandb.init.return_value
    first = loss_of(model)
    model.fit(samples(), samples(), 10, 2, verbose=0, callbacks=[callbacks.VisualDL("logs"), callbacks.WandbCallback()])
    scalars = {(each.kwargs["tag"], each.kwargs["step"]): each.kwargs["value"] for each in writer.add_scalar.mock_calls}
    assert (scalars["train/loss", 1], scalars["eval/loss", 1]) == pytest.approx((first, loss_of(model)))
    assert len(scalars) == 12
    assert [each.args[0].get("train/step") for each in run.log.mock_calls] == [1, None, 2, None]
    assert (writer.close.call_count, run.finish.call_count) == (1, 1)


def test_reports_leave_the_network_as_it_was():
    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.used, self.unused, self.frozen = nn.Linear(4, 3), nn.Linear(1, 1), nn.BatchNorm1D(3)

        @paddle.jit.to_static
        def forward(self, x):
            return self.frozen(self.used(x))

    net = Net()
    net.frozen.eval()
    keys = list(net.state_dict())
    assert paddle.flops(net, [2, 4]) == paddle.flops(net.used, [2, 4]) == 2 * 4 * 3
    assert paddle.summary(net, (2, 4)) == {"total_params": 15 + 12, "trainable_params": 15 + 6}
    assert (list(net.state_dict()), net.used.training, net.frozen.training) == (keys, True, False)


def test_a_summary_adds_nothing_to_the_program():
    with in_mode("static"):
        assert paddle.summary(nn.Linear(4, 3), (None, 4))["total_params"] == 15
        assert not paddle.static.default_main_program().global_block().ops


def test_a_program_counts_its_linear_layers():
    with in_mode("static"):
        nn.Linear(4, 3, bias_attr=False)(paddle.static.data("x", [None, 4]))
        assert paddle.flops(paddle.static.default_main_program(), None) == 4 * 3
