"""What leaves a 2.x program: predictors and their pickles, saved objects, and ONNX files."""

import argparse
import copy
import fractions
import pickle
import shutil

import numpy as np
import onnxruntime
import pytest
from recorded.harness import rand

from oarlock import paddle
from oarlock.errors import FeedError, FormatError
from oarlock.paddle import inference, nn

pytestmark = pytest.mark.usefixtures("as_2_4", "eager_mode")
X = rand(3, 4)
SPEC = [paddle.static.InputSpec([None, 4], name="x")]


@pytest.fixture
def net(tmp_path):
    net = nn.Sequential(nn.Linear(4, 2), nn.Tanh())
    paddle.jit.save(net, tmp_path / "saved" / "net", SPEC)
    return net


@pytest.fixture
def config(net, tmp_path):
    return inference.Config(*(str(tmp_path / "saved" / name) for name in ("net.pdmodel", "net.pdiparams")))


def predict(config):
    return inference.create_predictor(config).run([paddle.to_tensor(X)])[0].numpy()


@pytest.mark.parametrize("is_low", [False, True])
def test_a_predictor_travels_with_its_handles_and_without_its_files(config, tmp_path, is_low):
    if is_low:
        config.enable_mkldnn_bfloat16()
    expected, predictor = predict(config), inference.create_predictor(config)
    parts = (
        config,
        predictor,
        predictor.get_input_handle("x"),
        predictor.get_output_handle(*predictor.get_output_names()),
    )
    parts[2].copy_from_cpu(X[:1])
    predictor.run()
    shutil.rmtree(tmp_path / "saved")
    for _, other, source, result in (pickle.loads(pickle.dumps(parts)), copy.deepcopy(parts)):
        source.copy_from_cpu(X)
        other.run()
        np.testing.assert_array_equal(result.copy_to_cpu(), expected)
    assert parts[3].shape() == [1, 2]


def test_bfloat16_is_limited_to_the_listed_operators(config):
    exact = predict(config)
    config.enable_mkldnn_bfloat16()
    assert 0 < np.abs(predict(config) - exact).max() < 0.05
    config.set_bfloat16_op({"conv2d"})
    np.testing.assert_allclose(predict(config), exact, 1e-6)


def test_a_hook_hears_each_operator(config, net):
    predictor, heard, x = inference.create_predictor(config), {}, paddle.to_tensor(X)
    predictor.register_output_hook(lambda op_type, name, value: heard.update({op_type: value}))
    np.testing.assert_allclose(predictor.run([x])[0], net(x), 1e-5)
    np.testing.assert_allclose(heard["elementwise_add"], net[0](x), 1e-5)
    with pytest.raises(FeedError, match=r"each of \['x'\]"):
        predictor.run([x, x])


def test_load_reads_the_weights_of_an_inference_model(net, tmp_path):
    files = {"model_filename": "net.pdmodel", "params_filename": "net.pdiparams"}
    for loaded in (paddle.load(tmp_path / "saved" / "net"), paddle.load(tmp_path / "saved", **files)):
        assert {key: each.tolist() for key, each in loaded.items()} == {
            key: each.tolist() for key, each in net.state_dict().items()
        }


def test_a_checkpoint_keeps_its_options(tmp_path):
    options, path = argparse.Namespace(rate=0.1, sizes=[1, 2]), tmp_path / "checkpoint"
    paddle.save({"args": options, "w": paddle.ones([1])}, path)
    assert paddle.load(path)["args"] == pickle.loads(path.read_bytes())["args"] == options
    path.write_bytes(pickle.dumps({"args": options}, 4))  # as Paddle writes it
    assert paddle.load(path) == {"args": options}


def test_other_objects_are_saved_but_never_rebuilt(tmp_path):
    value = {"a": fractions.Fraction(1, 3), (1, 2): {fractions.Fraction(1, 2)}}
    with pytest.warns(UserWarning, match=r"holds a Fraction, so only pickle\.load"):
        paddle.save(value, tmp_path / "args.bin")
    assert pickle.loads((tmp_path / "args.bin").read_bytes()) == value
    with pytest.raises(FormatError, match=r"would run fractions\.Fraction"):
        paddle.load(tmp_path / "args.bin")


def test_onnx_export(net, tmp_path):
    paddle.onnx.export(net, tmp_path / "out" / "net", SPEC, opset_version=11)
    (got,) = onnxruntime.InferenceSession(tmp_path / "out" / "net.onnx").run(None, {"x": X})
    np.testing.assert_allclose(got, net(paddle.to_tensor(X)), atol=1e-6)
