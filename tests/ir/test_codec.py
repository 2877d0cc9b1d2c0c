import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import harness

from oarlock.errors import FormatError, UnsupportedError
from oarlock.ir.attributes import AttrType
from oarlock.paddle import fluid

FROM_PADDLE = (harness.HERE / "expected" / "network.program").read_bytes()


def test_paddles_training_program_trains_as_ours_does(exe, mode):
    """It has Paddle's own gradient operators, which name fewer variables than ours."""
    sample, runs = harness.samples_of("optim.training")["network"], []
    for program in (fluid.Program.parse_from_string(FROM_PADDLE), None):
        with sample.built() as outputs:
            exe.run(fluid.default_startup_program())
            runs.append([exe.run(program, sample.feed(), [each.name for each in outputs]) for _ in range(3)])
    np.testing.assert_allclose(*runs, rtol=1e-5)


def test_we_describe_the_forward_pass_as_paddle_does():
    theirs = fluid.Program.parse_from_string(FROM_PADDLE).clone(for_test=True).global_block()
    with harness.samples_of("optim.training")["network"].built():
        ours = fluid.default_main_program().clone(for_test=True).global_block()
    for mine, other in zip(ours.ops, theirs.ops, strict=True):
        assert mine.type == other.type
        assert mine.inputs == {slot: names for slot, names in other.inputs.items() if names}
        assert mine.outputs.keys() == {slot for slot, names in other.outputs.items() if names}
        assert mine.attr_types.items() <= other.attr_types.items()


@pytest.mark.parametrize("family", harness.FAMILIES)
def test_programs_survive_a_round_trip(family):
    for sample in harness.samples_of(family).values():
        if sample.release == "1.8":
            with sample.built():
                for program in (fluid.default_main_program(), fluid.default_startup_program()):
                    assert str(fluid.Program.parse_from_string(program.desc.serialize_to_string())) == str(program)


def test_attributes_keep_their_types():
    program = fluid.default_main_program()
    op, body = fluid.layers.relu(fluid.data("x", [1])).op, program._create_block()
    values = {"a": True, "b": -3, "c": 2**40, "d": 0.5, "e": "字", "f": [1, 2], "g": [1, 2.5], "h": ["x"], "i": [2**40]}
    for name, value in {**values, "body": body}.items():
        op._set_attr(name, value)
    loaded = fluid.Program.parse_from_string(program.desc.serialize_to_string())
    (op,) = loaded.global_block().ops
    assert {name: op.attr(name) for name in values} == values
    assert (op.attr_type("c"), op.attr_type("i")) == (AttrType.LONG, AttrType.LONGS)
    assert op.attr("body") is loaded.block(1)


def test_all_lacking_operators_are_named_at_once(exe):
    program = fluid.Program.parse_from_string(
        FROM_PADDLE.replace(b"\x04tanh", b"\x04tonh").replace(b"\x03mul", b"\x03mal")
    )
    with pytest.raises(UnsupportedError, match="lacks: mal, tonh"):
        exe.run(program)


@pytest.mark.parametrize("data", [b"", b"<html>not found</html>", FROM_PADDLE[:1000]])
def test_other_bytes_are_refused(data):
    with pytest.raises(FormatError):
        fluid.Program.parse_from_string(data)


@given(st.integers(0, len(FROM_PADDLE) - 1), st.integers(0, 255))
def test_a_damaged_program_loads_or_is_refused(position, byte):
    with contextlib.suppress(FormatError):
        program = fluid.Program.parse_from_string(FROM_PADDLE[:position] + bytes([byte]) + FROM_PADDLE[position + 1 :])
        assert program.desc.serialize_to_string()
