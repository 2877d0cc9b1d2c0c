"""Complex numbers, type promotion and float64's digits in programs and files. `recorded.eager.dtypes` has dygraph."""

import contextlib
import json

import numpy as np
import pytest
from recorded import eager
from recorded.compare import approximately, expected_of
from recorded.eager.dtypes import COMPLEX_FUNCTIONS, OPERATORS, real_loss, values
from recorded.promotions import FILE, PAIRS

from oarlock import paddle, settings
from oarlock.errors import UnsupportedError
from oarlock.export import export_model
from oarlock.ir.releases import VERSIONS
from oarlock.ir.types import dtype_name
from oarlock.paddle import fluid

FEED = {"z": values("complex64"), "w": values("complex64", 1), "x": values("float32")}


@pytest.fixture(autouse=True)
def as_paddle_2():
    settings.configure(release="2.4")
    paddle.enable_static()


def declared():
    inputs = [paddle.static.data(name, array.shape, array.dtype) for name, array in FEED.items()]
    for each in inputs:
        each.stop_gradient = False
    return inputs


@pytest.mark.parametrize("name", COMPLEX_FUNCTIONS)
def test_a_program_gives_the_complex_values_and_gradients_of_dygraph_mode(name, exe, mode):
    inputs = declared()
    out = COMPLEX_FUNCTIONS[name](*inputs)
    gradients = fluid.gradients(real_loss(out), inputs)
    found = iter(exe.run(feed=FEED, fetch_list=[out, *filter(None, [each and each.name for each in gradients])]))
    result, *rest = ([(array := next(found)).dtype.name, array] if each else None for each in [out, *gradients])
    assert dtype_name(out.dtype) == result[0]
    assert eager.plain([result, rest]) == approximately(expected_of("eager_dtypes")[f"complex_function-{name}-2.4"])


@pytest.mark.parametrize("release", ["2.4", "2.6"])
def test_a_program_promotes_as_its_release_does(release):
    fluid.default_main_program()._version = VERSIONS[release]
    x, y = ({dtype: paddle.static.data(name + dtype, [2], dtype) for pair in PAIRS for dtype in pair} for name in "xy")
    found = {name: [dtype_name(f(x[a], y[b]).dtype) for a, b in PAIRS] for name, f in OPERATORS.items()}
    assert found == json.loads(FILE.read_text())[release]


def test_a_saved_model_keeps_complex_weights_and_all_digits(exe, tmp_path):
    weights = values("complex128", 2)
    z = paddle.static.data("z", [None, 2], "complex128")
    held = paddle.static.create_global_var([2, 2], 0, "complex128", persistable=True, name="held")
    out = z @ held * (0.1 + 0.3j) + paddle.to_tensor(weights[0]) / 0.7
    fluid.global_scope().var("held").get_tensor().set(weights, fluid.CPUPlace())
    paddle.static.save_inference_model(tmp_path / "net", [z], [out], exe)
    with fluid.scope_guard(fluid.Scope()):
        program, _, fetches = paddle.static.load_inference_model(tmp_path / "net", exe)
        (got,) = exe.run(program, {"z": (given := values("complex128"))}, fetches)
    np.testing.assert_allclose(got, given @ weights * (0.1 + 0.3j) + weights[0] / 0.7, 1e-14, strict=True)
    with pytest.raises(UnsupportedError, match="complex"):
        export_model(tmp_path / "net", tmp_path / "net.onnx")


def test_a_program_keeps_the_digits_of_a_python_number(exe):
    x = paddle.static.data("x", [2], "float64")
    results = [x * 0.1, paddle.scale(x, 0.1, 0.2), paddle.clip(x, -0.1, 0.3), paddle.full_like(x, 0.1)]
    program = fluid.Program.parse_from_string(fluid.default_main_program().desc.serialize_to_string())
    got = exe.run(program, {"x": np.array([1.0, -3.0])}, [each.name for each in results])
    assert np.array(got).tolist() == [[0.1, -3 * 0.1], [0.1 + 0.2, -3 * 0.1 + 0.2], [0.3, -0.1], [0.1, 0.1]]


def test_a_state_file_keeps_a_complex_tensor(tmp_path):
    with fluid.dygraph.guard():
        paddle.save({"z": paddle.to_tensor(FEED["z"])}, str(tmp_path / "state.pdparams"))
        loaded = paddle.load(str(tmp_path / "state.pdparams"))["z"]
        np.testing.assert_array_equal(loaded.numpy(), FEED["z"], strict=True)
        assert "j" in str(loaded) and loaded[0, 0].item() == FEED["z"][0, 0]


FORMULAS = {
    "pow": (lambda z: paddle.pow(z, 0.5), lambda z: z**0.5),
    "std": (paddle.std, lambda z: z.std(ddof=1)),
    "norm": (lambda z: paddle.norm(z, 3, 1), lambda z: np.linalg.norm(z, 3, 1)),
    "deg2rad": (paddle.deg2rad, lambda z: z * np.pi / 180),
    "full": (lambda z: paddle.full([2, 2], 1 - 2j, "complex64"), lambda z: np.full_like(z, 1 - 2j)),
    "full_like": (lambda z: paddle.full_like(z, 2j), lambda z: np.full_like(z, 2j)),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_function_of_complex_numbers_agrees_with_numpy(name, exe):
    ours, theirs = FORMULAS[name]
    out, expected = ours(declared()[0]), np.atleast_1d(theirs(FEED["z"]))
    np.testing.assert_allclose(exe.run(feed=FEED, fetch_list=[out])[0], expected, 1e-5, strict=True)
    assert dtype_name(out.dtype) == expected.dtype.name


@pytest.mark.parametrize("eagerly", [False, True])
def test_a_mask_and_an_integer_give_integers(eagerly, exe):
    array = np.array([True, False, True])
    with fluid.dygraph.guard() if eagerly else contextlib.nullcontext():
        mask = paddle.to_tensor(array) if eagerly else paddle.static.data("mask", [3], "bool")
        results = [mask * -100, mask + 1, 1 - mask, sum([mask, mask])]
        found = [each.numpy() for each in results] if eagerly else exe.run(feed={"mask": array}, fetch_list=results)
    assert [each.tolist() for each in found] == [[-100, 0, -100], [2, 1, 2], [0, 1, 0], [2, 0, 2]]
    assert {dtype_name(each.dtype) for each in results} == {"int64"}
