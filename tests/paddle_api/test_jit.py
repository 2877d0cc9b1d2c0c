import copy

import numpy as np
import pytest
from recorded import jit_models
from recorded.compare import expected_of
from recorded.harness import rand

from oarlock import paddle, settings
from oarlock.errors import OarlockError

InputSpec = paddle.static.InputSpec


@pytest.fixture(autouse=True)
def _dygraph():
    settings.configure(release="2.4")
    with paddle.fluid.dygraph.guard(), paddle.fluid.unique_name.guard():
        yield


def assert_close(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)


class Branching(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(2, 2)

    @paddle.jit.to_static
    def forward(self, x, y):
        out = self.linear(x)
        if paddle.fluid.layers.mean(x) > 0:
            out = out * 3
        return out, y + 1

    @paddle.jit.to_static(input_spec=[InputSpec([None, 2])])
    def doubled(self, x):
        return self.linear(x) * 2


@pytest.mark.parametrize("name", jit_models.MODELS)
def test_paddles_files_predict_and_train_as_they_do_there(name):
    got, expected = jit_models.fine_tune(name, jit_models.SAVED / name), expected_of("jit_models")[name]
    assert got["state"] == expected["state"]
    assert_close(got["before"] + got["after"], expected["before"] + expected["after"])


@pytest.mark.parametrize("name", jit_models.MODELS)
def test_a_saved_model_gives_the_layers_results_and_can_be_saved_again(name, tmp_path):
    expected, (_, shape, array) = jit_models.save(name, tmp_path / "first"), jit_models.MODELS[name]
    loaded = paddle.jit.load(tmp_path / "first")
    assert_close(jit_models.results(loaded, array), expected)
    paddle.jit.save(loaded, tmp_path / "second", [InputSpec(shape, array.dtype)])
    assert_close(jit_models.results(paddle.jit.load(tmp_path / "second"), array), expected)


def test_branches_and_other_methods_are_saved(tmp_path):
    model, x = Branching(), paddle.to_tensor(np.abs(rand(3, 2)))
    model(x, x)
    paddle.jit.save(model, tmp_path / "m")
    loaded, plain = paddle.jit.load(tmp_path / "m"), model.linear
    assert_close([loaded(x, x)[0], loaded(-x, x)[0], loaded.doubled(x)], [plain(x) * 3, plain(-x), plain(x) * 2])


def test_specs_pick_inputs_and_outputs(tmp_path):
    model, x = Branching(), paddle.to_tensor(rand(3, 2))
    _, second = model(x, x)
    paddle.jit.save(model, tmp_path / "m", [InputSpec([None, 2], name="y")], output_spec=[second])
    assert_close([paddle.jit.load(tmp_path / "m")(x)], [rand(3, 2) + 1])


def test_a_copy_of_a_layer_uses_its_own_weights():
    model, x = Branching(), paddle.to_tensor(rand(3, 2))
    model.doubled(x)
    twin = copy.deepcopy(model)
    twin.linear.weight.set_value(np.eye(2, dtype="float32"))
    assert_close([twin.doubled(x)], [rand(3, 2) * 2])


def test_unknown_inputs_are_named_and_nothing_is_written(tmp_path):
    with pytest.raises(OarlockError, match="inputs of forward are not known"):
        paddle.jit.save(paddle.nn.Linear(2, 2), tmp_path / "m")
    assert not list(tmp_path.iterdir())
