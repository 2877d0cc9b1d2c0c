"""Whatever oarlock saves, it loads."""

import numpy as np
import pytest
from models import WAYS, Model

from oarlock import paddle
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle import fluid, static
from oarlock.storage.survey import survey

L, D = fluid.layers, fluid.dygraph
VALUES = [[1.5], [-(2.0**100)]]  # exact in bfloat16, and too large for float16


def linear(values=((0,), (0,))):
    layer = paddle.nn.Linear(2, 1, bias_attr=False)
    layer.weight.set_value(np.float32(values))
    return layer.to(dtype="bfloat16")


def described(tensor):
    return tensor.dtype, tensor.numpy().tolist()


def test_bfloat16_in_dygraph_mode(as_2_4, eager_mode, tmp_path):
    layer, path = linear(VALUES), tmp_path / "net.pdparams"
    paddle.save(layer.weight, tmp_path / "named")
    paddle.save(layer.weight, tmp_path / "binary", use_binary_format=True)
    paddle.save(layer.state_dict(), path)
    D.save_persistables(layer.state_dict(), tmp_path / "old")
    paddle.jit.save(layer, tmp_path / "jit", [static.InputSpec([1, 2], "bfloat16")])
    found = [paddle.load(tmp_path / "named"), paddle.load(tmp_path / "binary")]
    found += [*D.load_persistables(tmp_path / "old")[0].values(), *paddle.jit.load(tmp_path / "jit").parameters()]
    for state in (paddle.load(path), fluid.load_dygraph(path)[0], {"weight": layer.weight.numpy()}):
        for method in ("set_dict", "set_state_dict"):
            getattr(other := linear(), method)(state)
            found.append(other.weight)
    assert list(map(described, found)) == [(paddle.bfloat16, VALUES)] * 10


def test_bfloat16_accumulators(as_2_4, eager_mode, tmp_path):
    layer = linear()
    for _ in range(2):
        optimizer = paddle.optimizer.Momentum(1.0, 0.5, layer.parameters())
        if (tmp_path / "net.pdopt").exists():
            optimizer.set_state_dict(fluid.load_dygraph(tmp_path / "net")[1])
        layer.weight.astype("float32").sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        paddle.save(optimizer.state_dict(), tmp_path / "net.pdopt")
    assert layer.weight.numpy().tolist() == [[-2.5], [-2.5]]


def test_bfloat16_in_a_program(exe, tmp_path):
    weight, program = L.create_parameter([2, 1], "bfloat16", "w"), fluid.default_main_program()
    weight.set_value(np.float32(VALUES))
    paddle.save(program.state_dict(), tmp_path / "state")
    for load in (program.set_state_dict, lambda state: fluid.set_program_state(program, state)):
        weight.set_value(np.zeros((2, 1), "float32"))
        load(paddle.load(tmp_path / "state"))
        assert np.array(weight.get_value()).tolist() == VALUES


@pytest.mark.parametrize("value", [b"\xff", b"\xff" * 5000, "\udc80", {"k" * 5000: 1}, {b"k": 1, True: 2}], ids=type)
def test_plain_values(value, tmp_path):
    paddle.save([value], tmp_path / "file")
    assert repr(paddle.load(tmp_path / "file")) == repr([value])


def test_arrays_that_are_no_tensors(tmp_path):
    paddle.save(state := np.random.RandomState(1).get_state(), tmp_path / "file")
    np.testing.assert_equal(paddle.load(tmp_path / "file"), state)
    fluid.save_dygraph(pairs := {"list": ["name", np.ones(2)], "tuple": ("name", np.ones(2))}, tmp_path / "net")
    np.testing.assert_equal({key: fluid.load_dygraph(tmp_path / "net")[1][key] for key in pairs}, pairs)


def test_what_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(ArgumentError, match="33 axes"):
        paddle.save(np.ones([1] * 33), tmp_path / "file")
    if np.longdouble().itemsize > 8:
        with pytest.raises(ArgumentTypeError, match="cannot save an array of float"):
            paddle.save(np.ones(1, np.longdouble), tmp_path / "file")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("prefix", [".", "._", ".hidden/", "a/", "net.block1", "net.trainer_"])
def test_odd_names(prefix, tmp_path):
    model = Model(prefix=prefix)
    by_state = WAYS["separate"][0], lambda m, where: fluid.set_program_state(m.program, fluid.load_program_state(where))
    by_folder = WAYS["separate"][0], lambda m, where: fluid.load(m.program, where)
    for number, (save, load, *_) in enumerate([*WAYS.values(), by_state, by_folder]):
        model.fill(1)
        save(model, where := tmp_path / str(number))
        model.fill(0)
        load(model, where)
        assert (model.values(), len(survey(where).weights)) == ({1}, 4)


def test_hidden_files_that_are_not_weights(tmp_path):
    model = Model()
    for where in (tmp_path, tmp_path / ".git" / "lfs"):
        WAYS["separate"][0](model, where)
    (tmp_path / "._layer_second.w_0").write_bytes(b"\0\5\x16\7")
    (tmp_path / ".oarlock-lock").touch()
    assert set(fluid.load_program_state(tmp_path)) == {each.name for each in model.parameters}


def test_deeply_nested_branches(exe, tmp_path):
    x = fluid.data("x", [1])
    y = L.case([(x < float(at), lambda at=at: x * float(at)) for at in range(200)], lambda: x)
    fluid.io.save_inference_model(tmp_path, ["x"], [y], exe)
    program, _, fetches = fluid.io.load_inference_model(tmp_path, exe)
    assert exe.run(program, {"x": np.float32([198.5])}, fetches)[0] == 198.5 * 199
    with pytest.raises(ArgumentError, match="nested more than 512 deep"):
        L.case([(x < 0.0, lambda: x)] * 513, lambda: x)


def test_a_prefix_that_ends_like_a_file(tmp_path):
    model = Model()
    model.fill(1)
    fluid.save(model.program, path := tmp_path / "net.pdparams")
    model.fill(0)
    fluid.load(model.program, path)
    assert model.values() == {1} and len(fluid.load_dygraph(path)[0]) == 4


def test_weights_that_begin_with_a_buffer_are_not_an_optimizers(as_2_4, eager_mode, tmp_path):
    layer = paddle.nn.Sequential(paddle.nn.Linear(1, 1))
    layer.register_buffer("mean", paddle.ones([1]))
    fluid.save_dygraph(layer.state_dict(), tmp_path / "net")
    assert [each.name for each in tmp_path.iterdir()] == ["net.pdparams"]
