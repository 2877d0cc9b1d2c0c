import copy
import sys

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
    _, shape, array = jit_models.MODELS[name]
    expected = jit_models.results(jit_models.save(name, tmp_path / "first"), array)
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


def test_a_loaded_model_with_loops_trains_as_its_layer_does(tmp_path):
    layer = jit_models.save("loops", tmp_path / "m")
    got, expected = (jit_models.fine_tune("loops", tmp_path / "m", each) for each in (None, layer))
    assert_close(got["after"], expected["after"])
    assert not np.allclose(got["after"], got["before"])


class Detector(paddle.nn.Layer):
    def forward(self, inputs, extras, factor=1):
        return {"boxes": inputs["image"] * inputs["scale"] * factor + extras[1], "count": extras[0]}


def input_names(path):
    return paddle.inference.create_predictor(
        paddle.inference.Config(f"{path}.pdmodel", f"{path}.pdiparams")
    ).get_input_names()


def test_a_program_is_kept_so_that_a_script_can_prune_the_inputs(tmp_path):
    specs = {key: InputSpec([None, 2], name=key) for key in ("image", "size", "scale")}
    extras = [InputSpec([2], name="extras_0"), InputSpec([2], name="extras_1")]
    model = paddle.jit.to_static(Detector(), [specs, extras])
    assert all(each.block.program is model.forward.main_program for each in model.forward.outputs)
    pruned = model.forward.main_program.clone()._prune(model.forward.outputs).global_block()
    paddle.jit.save(model, tmp_path / "m", [{key: specs[key] for key in specs if pruned.has_var(key)}, extras])
    assert input_names(tmp_path / "m") == ["image", "scale", "extras_0", "extras_1"]
    assert model.forward.get_traced_count() == 1
    with pytest.raises(OarlockError, match=r"must name one of image, .* 'imag'"):
        paddle.jit.save(model, tmp_path / "m", [InputSpec([None, 2], name="imag")])


def test_nested_inputs_are_named_and_the_last_call_gives_the_other_arguments(tmp_path):
    spec, x = InputSpec([None, 2]), paddle.ones([1, 2])
    model = paddle.jit.to_static(Detector(), [{"scale": spec, "image": spec}, [spec, spec]])
    model({"image": x, "scale": x}, [x, x], factor=5)
    paddle.jit.save(model, tmp_path / "m")
    assert input_names(tmp_path / "m") == ["image", "scale", "extras_0", "extras_1"]
    assert_close(paddle.jit.load(tmp_path / "m")(*[paddle.ones([3, 2])] * 4)[:1], [np.full((3, 2), 6)])


def test_a_program_follows_the_layers_mode():
    model = paddle.jit.to_static(paddle.nn.Dropout(), [InputSpec([None, 2])])
    training = model.forward.main_program
    model.eval()
    assert model.forward.main_program is not training


def test_rollback_reaches_the_sublayers():
    model = paddle.jit.to_static(paddle.nn.Sequential(Branching()))
    model.forward.rollback()
    assert not any(isinstance(each, paddle.jit.StaticFunction) for each in (model.forward, model[0].doubled))


def batch_size(x):
    return x.shape[0]


def test_a_function_that_is_left_out_sees_the_declared_shape(monkeypatch):
    exempt = paddle.jit.not_to_static(lambda x: x.shape[0])

    def function(x):
        assert str(exempt(x)) == "-1" != str(batch_size(x))
        return x

    assert paddle.jit.to_static(function, [InputSpec([None, 2])]).outputs
    monkeypatch.setattr("oarlock.frontend.to_static.calls._ignored_modules", set())
    paddle.jit.ignore_module([sys.modules[__name__]])
    assert paddle.jit.to_static(lambda x: x if batch_size(x) == -1 else None, [InputSpec([None, 2])]).outputs


def test_the_log_names_each_function_and_shows_its_code(capsys):
    def logged(x):
        return x if x.sum() > 0 else -x

    paddle.jit.set_verbosity(1, also_to_stdout=True)
    paddle.jit.set_code_level(also_to_stdout=True)
    try:
        assert paddle.jit.to_static(logged, [InputSpec([2])]).outputs
    finally:
        paddle.jit.set_verbosity(None)
        paddle.jit.set_code_level(None)
    printed = capsys.readouterr().out
    assert "logged is translated" in printed and "_jit.if_(" in printed


def test_a_traced_layer_is_saved_under_a_prefix(tmp_path):
    model, x = paddle.nn.Linear(2, 2), paddle.to_tensor(rand(3, 2))
    paddle.jit.TracedLayer.trace(model, [x])[1].save_inference_model(str(tmp_path / "m"))
    assert_close([paddle.jit.load(tmp_path / "m")(x)], [model(x)])


def test_a_raise_that_a_tensor_chooses_fails_the_run(tmp_path):
    def checked(x):
        if x.shape[0] > 2:
            raise ValueError("too many rows")
        return x + 1

    paddle.jit.save(checked, tmp_path / "m", [InputSpec([None])])
    loaded = paddle.jit.load(tmp_path / "m")
    assert loaded(paddle.zeros([2])).tolist() == [1, 1]
    with pytest.raises(OarlockError, match="assertion"):
        loaded(paddle.zeros([3]))
