"""The trainer's events, inference, and the ways out of v2."""

import gzip
import io
import pickle

import numpy as np
import pytest
from v2.checks import dense, ids, numbers

from oarlock.errors import ArgumentError, MismatchError, RunError, UnsupportedError
from oarlock.paddle import fluid
from oarlock.paddle import v2 as paddle

L, A, E = paddle.layer, paddle.activation, paddle.event
X, Y = numbers(6, 4), [0, 1, 2, 0, 1, 2]
SAMPLES = list(zip(X, Y))


class Classifier:
    def __init__(self, **options):
        self.hidden = L.fc(dense("x", 4), 5, name="h")
        self.out = L.fc(self.hidden, 3, A.Softmax(), name="o")
        self.cost = L.classification_cost(self.out, ids("y", 3), **options)
        self.parameters = paddle.parameters.create(self.cost)
        self.trainer = paddle.trainer.SGD(self.cost, self.parameters, paddle.optimizer.Momentum(learning_rate=0.1))

    def forward(self, x):
        w0, b0, w1, b1 = (self.parameters[name].reshape(self.parameters.get_shape(name)) for name in self.parameters)
        scores = np.exp((hidden := np.tanh(x @ w0 + b0)) @ w1 + b1)
        return hidden, scores / scores.sum(1, keepdims=True)

    def train(self, handler=None, passes=1):
        self.trainer.train(paddle.batch(lambda: iter(SAMPLES), 4), passes, handler)


def test_events_come_in_order_with_costs_and_metrics_from_before_the_update():
    model, seen, wrong = Classifier(), [], []

    def handler(event):
        seen.append(type(event).__name__)
        if isinstance(event, E.EndForwardBackward):
            rows = slice(4 * event.batch_id, 4 * event.batch_id + 4)
            model.expected = (*model.forward(X[rows]), np.array(Y[rows]))
            _, p, y = model.expected
            np.testing.assert_allclose(model.parameters.get_grad("_o.wbias"), (p - np.eye(3)[y]).sum(0), atol=1e-6)
        elif isinstance(event, E.EndIteration):
            hidden, p, y = model.expected
            wrong.extend(p.argmax(1) != y)
            assert event.cost == pytest.approx(-np.log(p[range(len(y)), y]).mean(), rel=1e-5)
            assert event.metrics == {"classification_error_evaluator": np.mean(p.argmax(1) != y)}
            np.testing.assert_allclose(event.gm.getLayerOutputs("h")["h"]["value"], hidden, atol=1e-6)
            assert abs(model.forward(X[: len(y)] if len(y) == 4 else X[4:])[0] - hidden).max() > 1e-3
        elif isinstance(event, E.EndPass):
            assert event.metrics == {"classification_error_evaluator": np.mean(wrong)}
            assert not hasattr(event, "cost")

    model.train(handler)
    assert seen == ["BeginPass", *["BeginIteration", "EndForwardBackward", "EndIteration"] * 2, "EndPass"]


def test_test_divides_by_all_samples_and_changes_nothing():
    model = Classifier()
    p = model.forward(X)[1]
    result = model.trainer.test(paddle.batch(lambda: zip(Y, X), 4), feeding={"x": 1, "y": 0})
    assert result.cost == pytest.approx(-np.log(p[range(6), Y]).mean(), rel=1e-5)
    np.testing.assert_array_equal(model.forward(X)[1], p)


def test_a_handler_that_raises_loses_no_step():
    model, twin = Classifier(), {}

    def handler(event):
        if isinstance(event, E.EndIteration):
            raise KeyboardInterrupt
        if isinstance(event, E.EndForwardBackward):
            twin["bias"] = model.parameters["_o.wbias"] - 0.1 * model.parameters.get_grad("_o.wbias")

    with pytest.raises(KeyboardInterrupt):
        model.train(handler)
    np.testing.assert_allclose(model.parameters["_o.wbias"], twin["bias"], atol=1e-7)


def test_coeff_scales_the_gradient_and_not_the_cost():
    model, seen = Classifier(coeff=3), []
    p = model.forward(X[:4])[1]
    model.train(
        lambda event: isinstance(event, E.EndIteration) and seen.append((event.cost, model.parameters["_o.wbias"]))
    )
    assert seen[0][0] == pytest.approx(-np.log(p[range(4), Y[:4]]).mean(), rel=1e-5)
    np.testing.assert_allclose(seen[0][1], -0.3 * (p - np.eye(3)[Y[:4]]).sum(0), atol=1e-6)


def test_the_seed_decides_the_initial_values_and_trainer_count_nothing():
    layer = L.fc(dense("x", 400), 50, name="f")

    def drawn(**flags):
        paddle.init(**flags)
        return paddle.parameters.create(layer)["_f.w0"]

    first = drawn(trainer_count=1)
    assert (first.mean(), first.std()) == pytest.approx((0, 0.05), abs=2e-3)
    np.testing.assert_array_equal(drawn(trainer_count=4), first)
    assert (drawn(seed=2) != first).any()


def test_infer_joins_outputs_and_takes_a_copy():
    model = Classifier()
    hidden, p = model.forward(X)
    inference = paddle.inference.Inference(model.parameters, [model.out, model.hidden])
    np.testing.assert_allclose(paddle.infer([model.out] * 2, model.parameters, SAMPLES), np.vstack([p, p]), atol=1e-6)
    model.train()
    for got, wanted in zip(inference.infer(SAMPLES, flatten_result=False), (p, hidden), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)
    with pytest.raises(ArgumentError, match="lacks the field 'id'"):
        paddle.infer(model.out, model.parameters, SAMPLES, field="id")


def test_parameters_that_do_not_fit_are_named():
    model = Classifier()
    with pytest.raises(MismatchError, match=r"needs '___fc_layer_0__.w0'"):
        paddle.infer(L.fc(model.out, 2), model.parameters, SAMPLES)
    paddle._graph.reset_graph()
    with pytest.raises(MismatchError, match=r"'_h.w0' is \[4, 5\], or 20 values, but the network needs 24"):
        paddle.infer(L.fc(dense("x", 4), 6, name="h"), model.parameters, SAMPLES)


def test_a_failure_names_the_line_of_the_layer():
    model = Classifier()
    with pytest.raises(RunError, match=f"test_trainer.py:{model.cost.site.line}"):
        model.trainer.test(lambda: [[(X[0], -1)]])


def test_a_serialized_topology_runs_without_the_script(tmp_path):
    model = Classifier()
    with open(tmp_path / "topology.pkl", "w") as file:
        paddle.topology.Topology(model.out).serialize_for_inference(file)
    paddle._graph.reset_graph()
    with open(tmp_path / "topology.pkl") as file:
        got = paddle.inference.Inference(model.parameters, fileobj=file).infer(SAMPLES)
    np.testing.assert_allclose(got, model.forward(X)[1], atol=1e-6)
    with pytest.raises(UnsupportedError, match="v2 itself wrote"):
        paddle.inference.Inference(model.parameters, fileobj=io.BytesIO(pickle.dumps({"protobin": b""}, 2)))


def test_a_network_saves_as_an_inference_model(tmp_path, exe):
    model = Classifier()
    model.train()
    assert paddle.save_inference_model(tmp_path, model.out, model.parameters) == ["x"]
    program, _, fetches = fluid.io.load_inference_model(str(tmp_path), exe)
    assert not any(op.type.startswith("v2_") for op in program.global_block().ops)
    np.testing.assert_allclose(exe.run(program, {"x": X}, fetches)[0], model.forward(X)[1], atol=1e-6)


def test_readers_of_files_and_pipes(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress("één\ntwo".encode()))
    (tmp_path / "a").write_text("één\ntwo", "utf-8")
    pipe = paddle.reader.PipeReader(f"cat {tmp_path / 'a.gz'}", bufsize=2, file_type="gzip")
    assert list(pipe.get_line()) == list(paddle.reader.creator.text_file(tmp_path / "a")()) == ["één", "two"]


def test_resize_short_swaps_the_sides():
    assert paddle.image.resize_short(np.zeros((8, 4, 3), np.uint8), 2).shape == (2, 4, 3)
