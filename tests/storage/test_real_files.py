"""Files that the real releases wrote load here, and what is written here has the same bytes."""

import pickle
import pickletools

import numpy as np
import pytest
from models import FIXTURES, cases_of

from oarlock import settings
from oarlock.errors import UnsupportedError
from oarlock.ir.schema import REGISTRY
from oarlock.paddle import fluid, nn, optimizer, static

io = fluid.io
INFERENCE = {
    "mlp": {},
    "conv_bn_pool": {"model_filename": "model", "params_filename": "params"},
    "depthwise_transposed": {},
    "text_cnn": {"params_filename": "__params__"},
    "gru_crf": {},
    "dynamic_lstm": {"model_filename": "model", "params_filename": "params"},
    "while_dynamic_rnn": {},
    "static_inference": {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"},
}


def assert_recorded_results(name, exe, program, fetches):
    for feed, expected in cases_of(name):
        for got, wanted in zip(exe.run(program, feed, fetches, return_numpy=False), expected, strict=True):
            np.testing.assert_allclose(np.array(got), np.array(wanted), rtol=1e-4, atol=2e-5)
            assert got.lod() == (wanted.lod() if isinstance(wanted, fluid.LoDTensor) else [])


@pytest.mark.parametrize("name", INFERENCE)
def test_an_inference_model_predicts_and_saves_again(name, exe, mode, tmp_path):
    original, files = FIXTURES / name / "saved", INFERENCE[name]
    program, feeds, fetches = io.load_inference_model(original, exe, **files)
    assert_recorded_results(name, exe, program, fetches)

    io.save_inference_model(tmp_path, feeds, fetches, exe, program, **files)
    for path in original.iterdir():
        if path.name != files.get("model_filename", "__model__"):
            assert (tmp_path / path.name).read_bytes() == path.read_bytes()
    with fluid.scope_guard(fluid.Scope()):
        program, same_feeds, fetches = io.load_inference_model(tmp_path, exe, **files)
        assert same_feeds == feeds
        assert_recorded_results(name, exe, program, fetches)


@pytest.mark.parametrize("name", ["static_inference", "jit_mobilenet", "jit_transformer"])
def test_a_prefix_model_predicts_and_saves_again(name, exe, mode, tmp_path):
    original = FIXTURES / name / "saved"
    program, feeds, fetches = static.load_inference_model(original / "model", exe)
    assert_recorded_results(name, exe, program, fetches)

    variables = list(map(program.global_block().var, feeds))
    static.save_inference_model(tmp_path / "copy", variables, fetches, exe, program=program)
    assert (tmp_path / "copy.pdiparams").read_bytes() == (original / "model.pdiparams").read_bytes()
    with fluid.scope_guard(fluid.Scope()):
        program, same_feeds, fetches = static.load_inference_model(
            tmp_path, exe, model_filename="copy", params_filename="copy.pdiparams"
        )
        assert same_feeds == feeds
        assert_recorded_results(name, exe, program, fetches)


def test_a_serialized_model(exe, mode):
    saved = FIXTURES / "serialize_program" / "saved"
    program = static.deserialize_program(static.load_from_file(saved / "model.program"))
    static.deserialize_persistables(program, weights := static.load_from_file(saved / "model.params"), exe)
    block = program.global_block()
    feeds = [block.var(op.output("Out")[0]) for op in block.ops if op.type == "feed"]
    fetches = [block.var(op.input("X")[0]) for op in block.ops if op.type == "fetch"]
    assert_recorded_results("serialize_program", exe, program, fetches)
    assert static.serialize_persistables(feeds, fetches, exe, program=program) == weights
    again = static.deserialize_program(static.serialize_program(feeds, fetches, program=program))
    assert_recorded_results(
        "serialize_program", exe, again, [op.input("X")[0] for op in again.block(0).ops[-len(fetches) :]]
    )


def test_a_static_save_goes_on_training(exe, mode):
    settings.configure(release="2.4")
    logits = static.nn.fc(static.nn.fc(static.data("x", [None, 6]), 10, activation="tanh"), 4)
    loss = nn.functional.cross_entropy(logits, static.data("label", [None, 1], "int64"))
    optimizer.Adam(0.05).minimize(loss)
    exe.run(static.default_startup_program())
    static.load(static.default_main_program(), FIXTURES / "static_save" / "saved" / "model", exe)
    assert_recorded_results("static_save", exe, static.default_main_program(), [loss])


def test_a_model_in_memory(exe):
    parts = [(FIXTURES / "conv_bn_pool" / "saved" / name).read_bytes() for name in ("model", "params")]
    program, _, fetches = io.load_inference_model(None, exe, *parts)
    assert_recorded_results("conv_bn_pool", exe, program, fetches)
    assert io.save_persistables(exe, None, program) == parts[1]


def test_paddles_training_program_goes_on_training(exe, mode):
    """It has gradient and optimizer operators, and a schedule made of conditional blocks."""
    prefix = FIXTURES / "fluid_save" / "saved" / "model"
    program = fluid.Program.parse_from_string(prefix.with_suffix(".pdmodel").read_bytes())
    fluid.load(program, prefix, exe)
    assert_recorded_results("fluid_save", exe, program, ["mean_0.tmp_0"])


def test_lacking_operators_are_all_named_at_the_load(exe, monkeypatch):
    for op_type in ("sequence_conv", "sequence_pool"):
        monkeypatch.delitem(REGISTRY, op_type)
    saved = FIXTURES / "text_cnn" / "saved"
    with pytest.raises(UnsupportedError, match="sequence_conv, sequence_pool"):
        io.load_inference_model(saved, exe, params_filename="__params__")
    assert fluid.global_scope().find_var("embedding_0.w_0") is None

    program = fluid.Program.parse_from_string((saved / "__model__").read_bytes())
    io.load_persistables(exe, saved, program, "__params__")
    assert np.array(fluid.global_scope().find_var("embedding_0.w_0").get_tensor()).any()
    with pytest.raises(UnsupportedError, match="sequence_conv, sequence_pool"):
        exe.run(program)


def test_a_folder_as_a_state():
    state = fluid.load_program_state(FIXTURES / "adam_persistables" / "saved")
    assert sorted(state) == sorted(path.name for path in (FIXTURES / "adam_persistables" / "saved").iterdir())
    assert state["@LR_DECAY_COUNTER@"].dtype == "int64"
    assert "__model__" not in fluid.load_program_state(FIXTURES / "mlp" / "saved")


def test_dygraph_pickles():
    prefix = FIXTURES / "save_dygraph" / "saved" / "model"
    expected = [pickle.loads(prefix.with_suffix(suffix).read_bytes()) for suffix in (".pdparams", ".pdopt")]
    np.testing.assert_equal(list(fluid.load_dygraph(prefix, keep_name_table=True)), expected)
    with fluid.dygraph.guard():
        assert set(expected[0]) - set(fluid.dygraph.load_dygraph(prefix)[0]) == {"StructuredToParameterName@@"}
    assert not fluid.in_dygraph_mode()


def test_the_binary_dygraph_file_of_1_6():
    state = fluid.load_program_state(FIXTURES / "dygraph_binary" / "saved" / "model")
    weight, bias = sorted(state.values(), key=lambda array: -array.ndim)
    for feed, (expected,) in cases_of("dygraph_binary"):
        np.testing.assert_allclose(feed["x"] @ weight + bias, expected, atol=1e-5)


def test_our_pickles_name_only_what_paddles_do(exe, tmp_path):
    def named(path):
        return {
            (op.name, argument)
            for op, argument, _ in pickletools.genops(path.read_bytes())
            if op.name in ("GLOBAL", "PROTO")
        }

    fluid.layers.create_parameter([2, 3], "float32")
    exe.run(fluid.default_startup_program())
    fluid.save(fluid.default_main_program(), tmp_path / "net")
    assert named(tmp_path / "net.pdparams") == named(FIXTURES / "fluid_save" / "saved" / "model.pdparams")
