"""The models against Paddle 2.4's: the same weights under the same names give the same outputs."""

import copy
import json
import pickle

import numpy as np
import pytest
from recorded import vision_models as recorded
from recorded.harness import rand

from oarlock import paddle
from oarlock.errors import ArgumentError
from oarlock.paddle.utils import download
from oarlock.paddle.vision import models

EXPECTED = json.loads(recorded.EXPECTED.read_text())


@pytest.mark.parametrize("name", recorded.NAMES)
def test_weights_have_paddles_names_and_shapes(name, as_2_4):
    assert recorded.layout(name) == EXPECTED[f"layout of {name}"]
    assert pickle.loads(pickle.dumps(getattr(models, name))) is getattr(paddle.vision, name)


@pytest.mark.parametrize("run", recorded.RUNS, ids=lambda run: run[0])
def test_outputs_are_paddles(run, eager):
    for (shape, values), (expected_shape, expected) in zip(recorded.outputs(*run), EXPECTED[run[0]], strict=True):
        assert shape == expected_shape
        np.testing.assert_allclose(values, expected, atol=1e-4 * np.abs(expected).max())


def test_the_addresses_of_the_weights_are_paddles():
    assert recorded.published() == EXPECTED["published"]


def test_pretrained_weights_load_under_a_new_classifier(eager, tmp_path, monkeypatch):
    saved = models.squeezenet1_1().state_dict()
    paddle.save(saved, str(tmp_path / "weights"))
    files = {tuple(EXPECTED["published"]["squeezenet1_1"]): str(tmp_path / "weights")}
    monkeypatch.setattr(download, "get_weights_path_from_url", lambda *source: files[source])
    with pytest.warns(UserWarning, match="_conv9"):
        model = models.squeezenet1_1(pretrained=True, num_classes=3)
    np.testing.assert_array_equal(model._conv.weight.numpy(), saved["_conv.weight"].numpy())
    with pytest.raises(ArgumentError, match="no pretrained weights for vgg16_bn"):
        models.vgg16(True, batch_norm=True)


def test_a_copy_is_saved_for_any_size_of_image(eager, tmp_path):
    model, x = models.shufflenet_v2_x0_25(num_classes=3), paddle.to_tensor(rand(2, 3, 20, 33))
    model.eval()
    paddle.jit.save(copy.deepcopy(model), str(tmp_path / "net"), [paddle.static.InputSpec([None, 3, None, None])])
    np.testing.assert_allclose(paddle.jit.load(str(tmp_path / "net"))(x).numpy(), model(x).numpy(), 1e-3, 1e-5)
