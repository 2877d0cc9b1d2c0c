"""A program gets its own weights or none, and a load or save that would do nothing raises."""

import io
import os

import numpy as np
import pytest
from models import WAYS, Model

from oarlock import paddle, settings
from oarlock.errors import ArgumentError, FormatError, MismatchError
from oarlock.export import export_model
from oarlock.linalg import factorize_model
from oarlock.paddle import fluid, static
from oarlock.paddle import v2 as paddle_v2
from oarlock.quantization import quantize_model
from oarlock.storage.survey import survey

D = fluid.dygraph
TOOLS = {
    "inspect": survey,
    "export": lambda where: export_model(where, where.parent / "out.onnx"),
    "quantize": lambda where: quantize_model(where, where.parent / "out"),
    "factorize": lambda where: factorize_model(where, where.parent / "out", rank=1),
}


def save(model, where, value, params, name=None):
    model.fill(value)
    fluid.io.save_inference_model(where, ["x"], [model.output], model.exe, model.program, name, params)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("files", [(None, "__params__"), ("__params__", None), ("__params__", "weights")])
def test_a_tool_refuses_a_folder_with_two_sets_of_weights(tool, files, tmp_path):
    model = Model()
    for value, params in enumerate(files):
        save(model, tmp_path / "m", value, params)
    with pytest.raises(MismatchError, match="either may be stale"):
        TOOLS[tool](tmp_path / "m")
    assert os.listdir(tmp_path) == ["m"]


def test_weights_that_leave_no_doubt(tmp_path):
    model = Model()
    for params in (None, "params"):
        save(model, tmp_path, 1, params)
    assert len(survey(tmp_path).weights) == 4
    save(model, tmp_path, 2, "params")
    named = survey(tmp_path / "params")
    assert (named.program_file, named.weights_file) == (tmp_path / "__model__", tmp_path / "params")
    for value, name in enumerate("ab"):
        save(model, tmp_path / "two", value, f"{name}_params", f"{name}_model")
    assert survey(tmp_path / "two" / "b_model").weights_file.name == "b_params"


def test_damaged_weights_do_not_give_way_to_stale_ones(tmp_path):
    model = Model()
    save(model, tmp_path, 1, None)
    save(model, tmp_path, 2, "params")
    os.truncate(tmp_path / "params", 50)
    with pytest.raises(MismatchError, match="either may be stale"):
        survey(tmp_path)


def test_a_load_by_default_names_refuses_an_earlier_saves_weights(tmp_path):
    model = Model()
    save(model, tmp_path, 1, None)
    save(model, tmp_path, 2, "params")
    with pytest.raises(MismatchError, match="was saved with the weights in params"):
        fluid.io.load_inference_model(tmp_path, model.exe)
    with pytest.raises(MismatchError, match="was saved with"):
        fluid.core.create_paddle_predictor(fluid.core.AnalysisConfig(str(tmp_path)))
    with D.guard(), pytest.raises(MismatchError, match="was saved with"):
        paddle.jit.load(tmp_path)
    save(model, tmp_path, 3, None)
    model.fill(4)
    fluid.io.save_params(model.exe, tmp_path, model.program, "later")
    for params, value in ((None, 3), ("params", 2), ("later", 4)):
        fluid.io.load_inference_model(tmp_path, model.exe, params_filename=params)
        assert model.values() == {value}


def test_two_kinds_of_save_under_one_prefix(tmp_path):
    model, prefix = Model(), tmp_path / "net"
    model.fill(1)
    WAYS["prefix"][0](model, tmp_path)
    program = static.load_inference_model(prefix, model.exe)[0]
    assert survey(prefix).format == "an inference model"
    model.fill(2)
    fluid.save(program, prefix)
    for load in (survey, lambda path: static.load_inference_model(path, model.exe)):
        with pytest.raises(MismatchError, match=r"net\.pdparams"):
            load(prefix)


def test_a_slash_chooses_the_folder_over_the_prefix(tmp_path):
    model = Model()
    model.fill(1)
    fluid.save(model.program, tmp_path / "net")
    model.fill(2)
    fluid.io.save_params(model.exe, tmp_path / "net", model.program)
    assert [fluid.load_program_state(f"{tmp_path}/net{end}")["layer_second.b_0"][0] for end in ("", "/")] == [1, 2]


def test_jit_load_leaves_out_the_method_of_an_earlier_save(as_2_4, eager_mode, tmp_path):
    layer, spec = paddle.nn.Linear(1, 1, bias_attr=False), [static.InputSpec([1, 1])]
    for value, name in ((1, "net.old"), (2, "net.same"), (2, "net")):
        layer.weight.set_value(np.float32([[value]]))
        paddle.jit.save(layer, tmp_path / name, spec)
    loaded, x = paddle.jit.load(tmp_path / "net"), paddle.ones([1, 1])
    assert (loaded(x).item(), loaded.same(x).item(), hasattr(loaded, "old")) == (2, 2, False)


def test_main_program_is_the_program_that_is_saved(tmp_path):
    model = Model()
    x = model.program.global_block().var("x")
    static.save_inference_model(tmp_path / "net", x, model.output, model.exe, main_program=model.program)
    assert len(survey(tmp_path).weights) == 4


EMPTY_SAVES = {
    "save_params": lambda exe, where: fluid.io.save_params(exe, where),
    "save_persistables": lambda exe, where: fluid.io.save_persistables(exe, where, filename="all"),
    "save_vars": lambda exe, where: fluid.io.save_vars(exe, where, Model().program, predicate=lambda _: False),
    "no vars": lambda exe, where: fluid.io.save_vars(exe, where, vars=[]),
    "checkpoint": lambda exe, where: fluid.io.save_checkpoint(exe, where, 0),
    "fluid.save": lambda exe, where: (Model(), fluid.save(fluid.Program(), where / "net")),
    "paddle.save": lambda exe, where: paddle.save({}, where / "net.pdparams"),
    "1.5": lambda exe, where: D.save_persistables({}, where),
    "v2": lambda exe, where: paddle_v2.parameters.Parameters().to_tar(where / "net.tar"),
}


@pytest.mark.parametrize("way", EMPTY_SAVES)
def test_a_save_of_nothing_raises(way, exe, tmp_path):
    with pytest.raises(ArgumentError, match=r"test_matching.py:\d+: .*nothing to save"):
        EMPTY_SAVES[way](exe, tmp_path)
    assert os.listdir(tmp_path) == []


def test_a_load_into_the_wrong_program_raises(exe, tmp_path):
    model, other, empty = Model(), Model(prefix="other"), fluid.Program()
    for way in ("separate", "pickles"):
        WAYS[way][0](model, tmp_path)
    state = fluid.load_program_state(tmp_path / "net")
    for load in (
        lambda: fluid.io.load_params(exe, tmp_path, empty),
        lambda: fluid.io.load_persistables(exe, tmp_path, empty),
        lambda: fluid.load(empty, tmp_path / "net"),
        lambda: fluid.set_program_state(empty, state),
        lambda: fluid.set_program_state(model.program, {}),
        lambda: other.program.set_state_dict(state),
        lambda: model.program.set_state_dict({"layer_second.b_0": np.ones(9, "float32")}),
    ):
        with pytest.raises(MismatchError, match="no weight"):
            load()
    with pytest.raises(MismatchError, match="var_list is empty"):
        fluid.load_program_state(tmp_path, [])
    with pytest.raises(FormatError, match="no v2 parameters"):
        paddle_v2.parameters.Parameters.from_tar(io.BytesIO(bytes(1024)))


def test_what_truly_has_no_weights_saves_and_loads(exe, tmp_path):
    x = fluid.data("x", [2])
    y, program = x * 2, fluid.default_main_program()
    fluid.io.save_inference_model(tmp_path, ["x"], [y], exe, params_filename="params")
    loaded, _, fetches = fluid.io.load_inference_model(tmp_path, exe, params_filename="params")
    assert exe.run(loaded, {"x": np.float32([1, 2])}, fetches)[0].tolist() == [2, 4]
    assert static.serialize_persistables(x, y, exe) is None
    static.deserialize_persistables(program, None, exe)
    fluid.save(program, tmp_path / "net")
    fluid.load(program, tmp_path / "net")
    paddle.save({}, tmp_path / "sgd.pdopt")
    assert paddle.load(tmp_path / "sgd.pdopt") == {}


def test_a_layer_that_takes_none_of_a_state_dict_raises(as_2_4, eager_mode):
    layer, wrong = paddle.nn.Linear(1, 1), {"module.weight": np.ones((1, 1), "float32")}
    for target, state in ((layer, wrong), (layer, {}), (layer, {"bias": np.ones(2)}), (paddle.nn.ReLU(), wrong)):
        for method in (target.set_state_dict, target.set_dict):
            with pytest.raises(MismatchError):
                method(state)
    paddle.nn.ReLU().set_state_dict({})


class Late(D.Layer):
    def __init__(self):
        super().__init__("late")
        self.fc = D.FC(self.full_name(), 1)

    def forward(self, x):
        return self.fc(x)


@pytest.mark.filterwarnings("ignore:the state dict lacks")
def test_a_layer_of_1_5_raises_at_its_first_call():
    settings.configure(release="1.6")
    with D.guard():
        layer, x = Late(), D.to_variable(np.ones((1, 1), "float32"))
        layer.load_dict({"other": np.ones((1, 1), "float32")})
        with pytest.raises(MismatchError, match="no weight matches: the state dict has 'other'"):
            layer(x)


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_checkpoint_of_1_5_resumes_with_its_momentum(scheduled, tmp_path):
    """The gradient is 1, so the velocity is 1, 1.5 and then 1.75."""
    settings.configure(release="1.6")
    for steps in (2, 1):
        with D.guard(), fluid.unique_name.guard():
            layer, x = Late(), D.to_variable(np.zeros((1, 1), "float32"))
            optimizer = fluid.optimizer.Momentum(D.PiecewiseDecay([9], [1.0, 0.0], 0) if scheduled else 1.0, 0.5)
            if steps == 1:
                weights, optimizers = D.load_persistables(tmp_path)
                layer.load_dict(weights)
                optimizer.load(optimizers)
            for _ in range(steps):
                (loss := fluid.layers.mean(layer(x))).backward()
                optimizer.minimize(loss, parameter_list=layer.parameters())
                layer.clear_gradients()
            D.save_persistables(layer.state_dict(), tmp_path, optimizer)
    assert layer.parameters()[1].numpy() == -4.25


@pytest.mark.parametrize("filename", [None, "all"])
def test_a_checkpoint_from_before_each_average_had_its_own_state(filename, exe, tmp_path):
    settings.configure(release="1.6")
    fluid.optimizer.SGD(0.1).minimize(fluid.layers.mean(fluid.layers.fc(fluid.data("x", [1, 2]), 1, param_attr="w")))
    for decay in 0.5, 0.9:
        fluid.optimizer.ExponentialMovingAverage(decay).update()
    exe.run(fluid.default_startup_program())
    weight = fluid.global_scope().find_var("w").get_tensor()
    added, saved = ("@EMA_STEP_COUNTER@", "scheduled_ema_decay_rate_0"), np.array(weight)
    assert all(map(fluid.default_main_program().global_block().has_var, added))
    fluid.io.save_vars(
        exe, tmp_path, predicate=lambda each: each.persistable and each.name not in added, filename=filename
    )
    weight.set(saved + 1, fluid.CPUPlace())
    fluid.io.load_persistables(exe, tmp_path, filename=filename)
    np.testing.assert_array_equal(weight, saved)
