"""What `paddle.static` and `paddle.inference` add to fluid. The exception types are those of 2.4.2."""

import numpy as np
import pytest
from models import FIXTURES, cases_of
from recorded.harness import rand, stored

from oarlock import errors
from oarlock.paddle import distributed, fluid, inference, static

L = fluid.layers
X = rand(4, 3)


@pytest.fixture
def network(exe):
    x = static.data("x", [None, 3])
    y = static.nn.fc(x, 2, activation="tanh", name="fc")
    exe.run(static.default_startup_program())
    return x, y


def test_fc(network, exe):
    expected = np.tanh(X @ np.array(stored("fc.w_0")))
    np.testing.assert_allclose(exe.run(feed={"x": X}, fetch_list=network[1])[0], expected, atol=1e-6)


def test_static_names_refuse_dygraph_mode():
    with fluid.dygraph.guard(), pytest.raises(AssertionError, match=r"test_static.py:\d+: static.data works only in"):
        static.data("x", [1])


def test_element_size():
    dtypes = ["bool", "uint8", "int16", "float16", "float32", "int64"]
    assert [static.data(name, [1], name).element_size() for name in dtypes] == [
        np.dtype(name).itemsize for name in dtypes
    ]


def test_print_takes_the_layout_before_the_lod(exe, capfd):
    shown = static.Print(static.data("x", [None, 3]), -1, "seen", 1, True, True, True, False, True, "forward")
    exe.run(feed={"x": fluid.create_lod_tensor(X, [[1, 3]], fluid.CPUPlace())}, fetch_list=shown)
    text = "".join(capfd.readouterr()).lower()
    assert ("seen" in text, "lod" in text, "layout" in text) == (True, True, False)


def test_input_spec():
    spec = static.InputSpec([None, 3], "int64", "a")
    assert repr(spec) == "InputSpec(shape=(-1, 3), dtype=paddle.int64, name=a)"
    assert spec.unbatch().batch(2) == static.InputSpec.from_numpy(np.zeros((2, 3), "int64"), "a")
    assert static.InputSpec.from_tensor(static.data("x", [None, 3])) == static.InputSpec((-1, 3), name="x")
    for shape, message in [([], "at least one size"), ([1.5], "an integer or None")]:
        with pytest.raises(ValueError, match=message):
            static.InputSpec(shape)


@pytest.mark.parametrize(
    ("use", "error"),
    [
        (static.xpu_places, AssertionError),
        (static.npu_places, AssertionError),
        (static.mlu_places, AssertionError),
        (static.IpuStrategy, RuntimeError),
        (static.IpuCompiledProgram, ValueError),
        (lambda: static.ipu_shard_guard().__enter__(), ValueError),
        (static.set_ipu_shard(print), ValueError),
        (inference.Config().enable_xpu, RuntimeError),
    ],
)
def test_other_hardware(use, error):
    with pytest.raises(error, match="not compiled with"):
        use()


def test_a_bad_save_leaves_the_last_one(network, exe, tmp_path):
    x, y = network
    static.save_inference_model(tmp_path / "net", x, y, exe)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for save, message in [
        (lambda: static.save_inference_model(tmp_path / "net", ["x"], y, exe), "the Variables themselves"),
        (lambda: static.save_inference_model(f"{tmp_path}/", x, y, exe), "must end in a prefix"),
        (lambda: static.save_inference_model(tmp_path / "net", x, static.nn.fc(y, 1), exe), "Run the startup"),
        (lambda: static.save_to_file(tmp_path / "net.pdmodel", "text"), "must be bytes"),
        (lambda: static.save(x.block.program, tmp_path / "net", protocol=5), "2, 3 or 4"),
    ]:
        with pytest.raises(errors.OarlockError, match=message):
            save()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_model_with_no_weights(exe, tmp_path):
    x = static.data("x", [None, 3])
    static.save_inference_model(tmp_path / "net", x, x * 2, exe)
    assert [path.name for path in tmp_path.iterdir()] == ["net.pdmodel"]
    program, _, fetches = static.load_inference_model(tmp_path / "net", exe)
    static.deserialize_persistables(program, None, exe)
    np.testing.assert_equal(exe.run(program, {"x": X}, fetches), [X * 2])


def test_a_programs_state(network, exe):
    program, other = static.default_main_program(), static.Scope()
    fluid.optimizer.SGD(0.1).minimize(L.mean(network[1]))
    exe.run(static.default_startup_program())
    assert (list(program.state_dict("param")), list(program.state_dict("opt"))) == (
        ["fc.w_0", "fc.b_0"],
        ["learning_rate_0"],
    )
    program.set_state_dict(program.state_dict(), other)
    weight = program.global_block().var("fc.w_0")
    start = np.array(weight.get_value())
    weight.set_value(start + 1)
    np.testing.assert_equal([np.array(weight.get_value(scope)) for scope in (other, None)], [start, start + 1])

    with pytest.raises(ValueError, match=r"float32\[3, 2\] in the program"):
        weight.set_value(X)
    with pytest.warns(UserWarning, match="skipped a weight: 'fc.w_0'"):
        program.set_state_dict(
            {"fc.w_0": X, "bias": np.ones(2, "float32"), "StructuredToParameterName@@": {"bias": "fc.b_0"}}
        )
    np.testing.assert_equal([np.array(stored(name)) for name in ("fc.w_0", "fc.b_0")], [start + 1, [1, 1]])


def test_sparse_embedding_trains_only_its_rows(exe):
    with pytest.warns(UserWarning, match="CountFilterEntry"):
        rows = static.nn.sparse_embedding(
            static.data("ids", [None, 1], "int64"), [4, 2], entry=distributed.CountFilterEntry(3), param_attr="table"
        )
    fluid.optimizer.SGD(1.0).minimize(L.reduce_sum(rows))
    exe.run(static.default_startup_program())
    start = np.array(stored("table"))
    exe.run(feed={"ids": np.array([[1], [3], [1]])})
    np.testing.assert_allclose(start - np.array(stored("table")), [[0, 0], [2, 2], [0, 0], [1, 1]], atol=1e-6)


def test_auc_refuses_scores_that_are_not_probabilities(exe):
    area, _, (_, _, positives, _) = static.auc(static.data("x", [None, 1]), static.data("y", [None, 1], "int64"))
    exe.run(static.default_startup_program())
    with pytest.raises(errors.RunError, match="must be a probability"):
        exe.run(feed={"x": np.array([[0.5], [1.5]], "float32"), "y": np.ones((2, 1), "int64")}, fetch_list=area)
    assert not np.array(positives.get_value()).any()


def guarded_product(x, guard):
    with guard():
        return static.nn.fc(x, 1, weight_attr=fluid.initializer.Constant(1.0), bias_attr=False)


amp, SGD = static.amp, fluid.optimizer.SGD
FINE = 1 + 2**-9 + 2**-14  # float16 keeps the first two terms, and bfloat16 only the first
HALF = 1 + 2**-9


@pytest.mark.parametrize(
    ("decorated", "guard", "expected"),
    [
        (lambda: amp.decorate(SGD(0.5), init_loss_scaling=4.0), amp.fp16_guard, [HALF, HALF]),
        (lambda: amp.decorate(SGD(0.5), init_loss_scaling=4.0, use_pure_fp16=True), amp.fp16_guard, [FINE, HALF]),
        (lambda: amp.decorate(SGD(0.5), amp.CustomOpLists(None, ["mul"])), amp.fp16_guard, [FINE, FINE]),
        (
            lambda: amp.decorate(SGD(0.5), amp.CustomOpLists(None, None, ["fc_1.w_0"]), 4.0),
            amp.fp16_guard,
            [HALF, FINE],
        ),
        (lambda: amp.bf16.decorate_bf16(SGD(0.5)), amp.bf16.bf16_guard, [1, 1]),
        (lambda: amp.bf16.decorate_bf16(SGD(0.5), use_pure_bf16=True), amp.bf16.bf16_guard, [FINE, 1]),
    ],
)
def test_mixed_precision_rounds_what_it_is_asked_to(decorated, guard, expected, exe, mode):
    x = static.data("x", [1, 1])
    outputs = [guarded_product(x, lambda: static.name_scope("plain")), guarded_product(x, guard)]
    decorated().minimize(L.mean(L.concat(outputs)))
    exe.run(static.default_startup_program())
    assert [
        each.item() for each in exe.run(feed={"x": np.full((1, 1), FINE, "float32")}, fetch_list=outputs)
    ] == expected
    weights = [np.array(stored(name)).item() for name in ("fc_0.w_0", "fc_1.w_0")]
    np.testing.assert_allclose(weights, [1 - 0.25 * each for each in expected], atol=1e-7)


def test_mixed_precision_lists():
    with pytest.raises(ValueError, match="mul cannot be in both"):
        amp.CustomOpLists({"mul"}, {"mul"})
    with pytest.warns(UserWarning, match="does not lower softmax"):
        amp.CustomOpLists({"softmax", "mul"})


def predictions(predictor, feed):
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(feed[name])
    predictor.run()
    return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]


@pytest.mark.parametrize("name", ["jit_mobilenet", "jit_transformer"])
def test_a_predictor(name):
    saved = FIXTURES / name / "saved"
    config = inference.Config(str(saved / "model.pdmodel"), str(saved / "model.pdiparams"))
    pool = inference.PredictorPool(config, 2)
    config.enable_mkldnn_bfloat16()
    rounding = inference.create_predictor(config)
    for feed, expected in cases_of(name):
        for predictor, least, most in ((pool.retrive(0), 0, 5e-5), (pool.retrive(1), 0, 5e-5), (rounding, 1e-4, 0.1)):
            error = max(
                np.abs(got - wanted).max() for got, wanted in zip(predictions(predictor, feed), expected, strict=True)
            )
            assert least <= error < most
