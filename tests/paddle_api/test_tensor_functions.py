"""2.x's tensor functions in programs, against what they gave eagerly in the real 2.4; and their misuse."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from recorded import eager
from recorded.compare import approximately, expected_of
from recorded.eager import tensor_functions as table
from recorded.eager import tensor_functions_2x as by_release
from recorded.harness import rand

from oarlock import paddle, settings
from oarlock.errors import OarlockError
from oarlock.paddle import fluid

pytestmark = pytest.mark.usefixtures("as_2_4")


@pytest.mark.parametrize("text", table.expressions(table.IN_BOTH_MODES))
def test_in_a_program(text, exe):
    """The first size of each matrix is left unknown, unless the function needs it."""
    unknown = () if "chunk" in text else ("a", "b", "c", "n", "odd")
    variables = {
        name: fluid.data(name, [-1 if name in unknown else len(array), *array.shape[1:]], array.dtype)
        for name, array in table.ARRAYS.items()
    }
    outputs = table.evaluate(text, variables)
    got = exe.run(feed=table.ARRAYS, fetch_list=outputs)
    expected = expected_of("eager_tensor_functions")[f"expression-{text}-2.4"][0]
    assert eager.plain(list(map(table.described, got))) == approximately(expected)
    assert all(output.spec.admits(array.shape) for output, array in zip(outputs, got))


def test_draws_follow_their_distributions_and_the_seed(eager_mode):
    def draw():
        paddle.seed(3)
        sized = paddle.normal(paddle.full([4000], 2.0), 3.0)
        return paddle.rand([4000]), paddle.randn([4000]), paddle.uniform([4000], min=2, max=4), sized

    first, again = draw(), draw()
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(np.mean(first, 1), [0.5, 0, 3, 2], atol=0.15)
    np.testing.assert_allclose(np.std(first, 1), [12**-0.5, 1, 3**-0.5, 3], rtol=0.05)
    assert set(paddle.randint(2, 5, [200]).tolist()) == {2, 3, 4}
    assert sorted(paddle.randperm(9).tolist()) == list(range(9))


def test_a_parameter_changes_in_place_only_without_gradients(eager_mode):
    weight = paddle.create_parameter([2], "float32")
    with pytest.raises(OarlockError, match="no_grad"):
        weight[0] = 1.0
    with paddle.no_grad():
        weight[:] = 1.0
        weight.scale_(3)
    (weight * weight).sum().backward()
    assert weight.grad.tolist() == [6, 6]


def test_the_default_dtype_applies_to_pythons_floats(eager_mode):
    paddle.set_default_dtype("float64")
    try:
        assert paddle.to_tensor([0.1]).item() == 0.1
        assert paddle.rand([1]).dtype == paddle.float64
    finally:
        paddle.set_default_dtype("float32")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("P.add(a, n)", "float32 and int64"),
        ("P.sum([1, 2])", "takes a tensor"),
        ("P.to_tensor([[1], [2, 3]])", "rows of one size"),
        ("P.to_tensor('1')", "holds numbers"),
        ("P.expand(a, [4, 3])", "cannot be expanded"),
        ("P.moveaxis(a, 5, 0)", "out of range"),
        ("a[0, 0, 0]", "has 2 axes"),
        ("a[[5]]", "5"),
        ("v[a[:, 0] > 0]", "does not fit"),
        ("assigned(a, 0, b)", "does not fit"),
        ("a.item()", "item"),
        ("a[v]", "integers or booleans"),
        ("P.gcd(a, a)", "take integers"),
        ("P.quantile(a, 2)", "from 0 to 1"),
        ("P.take(a, n)", "7 is out of range"),
        ("P.linalg.cond(a, 3)", "p must be"),
        ("P.set_device('tpu')", "'cpu'"),
    ],
)
def test_misuse_names_its_cause(text, cause, eager_mode):
    with pytest.raises(OarlockError, match=cause):
        table.evaluate(text, {name: paddle.to_tensor(array) for name, array in table.ARRAYS.items()})


def test_numpy_still_reduces_a_tensor_of_1_8(eager_mode):
    settings.configure(release="1.8")
    assert np.mean(fluid.dygraph.to_variable(np.array([1.0, 3.0]))) == 2


def test_a_script_for_2_4_starts_in_dygraph_mode(shell):
    script = "import paddle\nimport paddle.linalg as la\nprint(la.norm(paddle.ones([4])).item())"
    assert shell("-m", "oarlock", "run", "a.py", files={"a.py": script}).stdout == "2.0\n"


ONE_MORE_ROW = """
from importlib.machinery import SourceFileLoader

def get_code(loader, name, plain=SourceFileLoader.get_code):
    if name != "oarlock.paddle.tensor._table":
        return plain(loader, name)
    row = 'softsign, softsign_ = with_in_place(unary("softsign"))'
    return compile(loader.get_source(name).replace("\\nangle = ", f"\\n{row}\\nangle = "), loader.path, "exec")

SourceFileLoader.get_code = get_code

import oarlock
oarlock.install(release="2.4")
import paddle

x = paddle.to_tensor([3.0])
print(float(paddle.softsign(x)), float(paddle.tensor.softsign(x)), float(x.softsign()), x.softsign_() is x, float(x))
"""


def test_a_row_of_the_table_gives_a_function_its_method_and_its_in_place_form():
    ran = subprocess.run([sys.executable, "-c", ONE_MORE_ROW], capture_output=True, text=True)
    assert ran.stdout.split() == ["0.75", "0.75", "0.75", "True", "0.75"], ran.stderr  # 3 / (1 + 3)


IN_PROGRAMS = [
    *((release, text) for text in table.expressions(by_release.IN_BOTH) for release in ("2.4", "2.6")),
    *(("2.6", text) for text in table.expressions(by_release.IN_2_6)),
]


@pytest.mark.parametrize(("release", "text"), IN_PROGRAMS)
def test_in_a_program_of_each_release(release, text, exe):
    settings.configure(release=release)
    variables = {name: fluid.data(name, array.shape, array.dtype) for name, array in table.ARRAYS.items()}
    outputs = table.evaluate(text, variables)
    got = exe.run(feed=table.ARRAYS, fetch_list=outputs)
    (expected,) = expected_of("eager_tensor_functions_2x")[f"expression-{text}-{release}"]
    assert eager.plain([[array.shape, *table.described(array)] for array in got]) == approximately(expected)
    assert all(output.spec.admits(array.shape) for output, array in zip(outputs, got))


def test_a_value_that_is_written_through_a_slice_gets_its_gradient(eager_mode):
    settings.configure(release="2.6")
    x, value = paddle.zeros([2, 2]), paddle.to_tensor(3.0, stop_gradient=False)
    x[1][0] = value
    (x * x).sum().backward()
    assert (x.tolist(), value.grad.item()) == ([[0, 0], [3, 0]], 6)


def test_a_copy_of_a_slice_stands_alone(eager_mode):
    settings.configure(release="2.6")
    x = paddle.ones([2, 2])
    for duplicate in (copy.deepcopy(x[0]), pickle.loads(pickle.dumps(x[0])), x[0].clone(), x.t().reshape([4])):
        duplicate.zero_()
    assert x.tolist() == [[1, 1], [1, 1]]


def test_top_p_sampling_draws_from_the_likeliest(eager_mode):
    rows = paddle.to_tensor([[0.1, 0.5, 0.1, 0.3]] * 2000)
    chances, columns = paddle.tensor.top_p_sampling(rows, paddle.full([2000], 0.7), seed=1)
    np.testing.assert_allclose(np.bincount(columns.numpy().ravel()) / 2000, [0, 5 / 8, 0, 3 / 8], atol=0.04)
    np.testing.assert_array_equal(chances.numpy(), rows.numpy()[0][columns.numpy()])


def test_pca_lowrank_finds_the_components_of_a_matrix_of_low_rank(eager_mode):
    x = rand(9, 2) @ rand(2, 7)
    u, values, v = (each.numpy() for each in paddle.linalg.pca_lowrank(paddle.to_tensor(x), 2))
    np.testing.assert_allclose(u * values @ v.T, x - x.mean(0), atol=1e-5)


def test_functions_are_made_of_operators(eager_mode):
    generator, x = paddle.tensor.layer_function_generator, paddle.to_tensor([4.0])
    assert generator.generate_layer_fn("elementwise_sub")(x * 3, y=x, axis=-1).item() == 8
    assert generator.generate_inplace_fn("sqrt_")(x) is x
    assert x.item() == 2


@pytest.mark.parametrize(
    "text", ["None, i", ":, i, i", "::-1, -i", "a > 0, 1", "a > 0, None", "None, [0], 1:", ":, 9:-9:-1", "a > 9"]
)
def test_an_index_that_paddle_gets_wrong_means_what_it_does_in_numpy(text, eager_mode):
    settings.configure(release="2.6")
    tensors, expected = by_release.tensors(), table.ARRAYS["c"].copy()
    item, numpys = (eval(f"np.s_[{text}]", {"np": np, **names}) for names in (tensors, table.ARRAYS))
    np.testing.assert_array_equal(tensors["c"][item].numpy(), expected[numpys], strict=True)
    tensors["c"][item], expected[numpys] = tensors["c"][item] * 2, expected[numpys] * 2
    np.testing.assert_array_equal(tensors["c"].numpy(), expected)


def test_a_write_reaches_the_base_of_a_long_chain_of_slices(eager_mode):
    settings.configure(release="2.6")
    x = rest = paddle.ones([500])
    while len(rest) > 1:
        rest = rest[1:]
    rest.zero_()
    assert x.tolist() == [1] * 499 + [0]


def test_check_shape_refuses_what_is_no_size():
    paddle.check_shape([2, fluid.data("size", [1], "int32")], "mine")
    for wrong in (2, [2.0], fluid.data("x", [1])):
        with pytest.raises(OarlockError, match="mine"):
            paddle.check_shape(wrong, "mine")
