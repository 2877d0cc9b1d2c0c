"""A bad file gives an error that names it, and changes nothing."""

import contextlib
import gzip
import os
import pickle
import shutil
import struct
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import WAYS, Model

from oarlock.errors import ArgumentError, FormatError, MismatchError, MissingFileError, OarlockError
from oarlock.paddle import fluid
from oarlock.storage.survey import survey

DAMAGE = {
    "cut short": lambda data: data[:-9],
    "is empty": lambda data: b"",
    "Git LFS pointer": lambda data: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
    "web page": lambda data: b"\n<!DOCTYPE html><html>Not found</html>",
    "gzip archive": gzip.compress,
}
FILES = [*((way, file) for way, (_, _, file) in WAYS.items()), ("inference", "__model__"), ("pickles", "net.pdopt")]


@pytest.mark.parametrize(("way", "file"), FILES)
@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(way, file, cause, tmp_path):
    model, (save, load, _) = Model(), WAYS[way]
    save(model, tmp_path)
    (tmp_path / file).write_bytes(
        DAMAGE[cause]((tmp_path / file).read_bytes()) if file != "net.pdopt" or cause != "cut short" else b"\x80\x02}"
    )
    model.fill(3)
    with pytest.raises(FormatError) as caught:
        load(model, tmp_path)
    assert str(tmp_path / file) in str(caught.value)
    assert cause in str(caught.value)
    assert model.values() == {3}


@pytest.mark.parametrize("way", ["separate", "combined", "pickles", "checkpoint"])
def test_weights_of_another_shape(way, tmp_path):
    save, load, _ = WAYS[way]
    save(Model(width=4), tmp_path)
    wider = Model(width=5)
    wider.fill(3)
    with pytest.raises(
        MismatchError, match=r"'layer/first\.._0' is float32\[.*5\] in the program, but float32\[.*4\] in "
    ):
        load(wider, tmp_path)
    assert wider.values() == {3}


def test_weights_of_another_dtype():
    model = Model()
    model.fill(3)
    with pytest.raises(MismatchError, match=r"but float64\[2\] in the state"):
        fluid.set_program_state(
            model.program, {"layer/first.b_0": np.ones(4, "float32"), "layer_second.b_0": np.ones(2)}
        )
    assert model.values() == {3}


@pytest.mark.parametrize("way", WAYS)
def test_a_missing_file(way, tmp_path):
    model, (save, load, file) = Model(), WAYS[way]
    save(model, tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(MissingFileError, match=os.path.basename(file)):
        load(model, tmp_path)


@pytest.mark.parametrize(
    ("format", "kind"), [("zip", "a zip"), ("tar", "a tar"), ("bztar", "a bzip2"), ("xztar", "an xz")]
)
def test_each_kind_of_archive_is_named(exe, tmp_path, format, kind):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "__model__").write_bytes(b"model")
    packed = shutil.make_archive(tmp_path / "packed", format, tmp_path / "model")
    with pytest.raises(FormatError, match=f"is {kind} archive; unpack it first"):
        fluid.io.load_inference_model(packed, exe)


def test_an_archive_in_place_of_the_folder(exe, tmp_path):
    (tmp_path / "model.tar.gz").write_bytes(gzip.compress(b"model"))
    with pytest.raises(FormatError, match="unpack it first"):
        fluid.io.load_inference_model(tmp_path / "model.tar.gz", exe)


def test_a_combined_file_of_other_variables(tmp_path):
    model = Model()
    WAYS["combined"][0](model, tmp_path)
    with pytest.raises(MismatchError, match="holds more than 3 tensors"):
        fluid.io.load_vars(
            model.exe, tmp_path, vars=sorted(model.parameters, key=lambda each: each.name)[:3], filename="weights"
        )


@pytest.mark.parametrize("prefix", ["../outside", "a/../../outside", "..\\outside", ".oarlock-commit", "ABSOLUTE"])
def test_a_name_cannot_leave_the_folder(prefix, tmp_path):
    model = Model(prefix=prefix.replace("ABSOLUTE", str(tmp_path / "outside")))
    (tmp_path / "model").mkdir()
    for action in (*WAYS["separate"][:2], WAYS["inference"][0], WAYS["checkpoint"][0]):
        with pytest.raises(ArgumentError, match="cannot be a file inside"):
            action(model, tmp_path / "model")
    assert [path.name for path in tmp_path.rglob("*")] == ["model"]


@pytest.mark.parametrize(
    "call", [lambda marker: (open, (marker, "w")), lambda marker: (eval, (f"open({marker!r}, 'w')", {}))]
)
def test_a_pickle_cannot_run_code(call, tmp_path):
    class Payload:
        def __reduce__(self):
            return call(str(tmp_path / "marker"))

    (tmp_path / "net.pdparams").write_bytes(pickle.dumps({"w": Payload()}, 2))
    for load in (fluid.load_program_state, fluid.load_dygraph, lambda path: fluid.load(fluid.Program(), path), survey):
        with pytest.raises(FormatError, match=r"net\.pdparams"):
            load(tmp_path / "net")
    assert os.listdir(tmp_path) == ["net.pdparams"]


def nested(depth, copies):
    value = []
    for _ in range(depth):
        value = [value] * copies
    return pickle.dumps({"w": value}, 2)


GIGABYTE = b"\x08\x05" + b"\x10\x80\x80\x01" * 2
BOMBS = {
    "w_0": struct.pack("<IQIi", 0, 0, 0, len(GIGABYTE)) + GIGABYTE + bytes(64),
    "w_1": struct.pack("<IQQ", 0, 1, 2**33) + bytes(64),
    "bytes.pdparams": b"\x80\x04\x8e" + struct.pack("<Q", 2**33) + b"x.",
    "memo.pdparams": b"\x80\x02]r\xff\xff\xff\x7f.",
    "shape.pdparams": pickle.dumps({"w": np.zeros((7, 7), "float32")}, 2).replace(b"K\x07K\x07", b"M\xff\xffM\xff\xff"),
    "laughs.pdparams": nested(30, 9),
    "deep.pdparams": nested(100, 1),
    "key.pdparams": b"\x80\x02})" + b"\x85" * 100_000 + b"Ns.",
    "objects.pdparams": pickle.dumps({"w": np.array([None])}, 2),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_cannot_take_much_memory(name, tmp_path):
    (tmp_path / name).write_bytes(BOMBS[name])
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match=name):
            fluid.load_program_state(tmp_path / name if name.endswith(".pdparams") else tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("way", ["separate", "combined", "pickles"])
def test_a_load_holds_one_copy_of_the_weights(way, tmp_path):
    model, (save, load, _) = Model(width=2_000_000), WAYS[way]
    save(model, tmp_path)
    tracemalloc.start()
    try:
        load(model, tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 1.2 * 6 * 2_000_000 * 4
    finally:
        tracemalloc.stop()


@settings(max_examples=300)
@given(
    st.sampled_from(FILES),
    st.lists(
        st.tuples(st.floats(0, 1, exclude_max=True), st.binary(max_size=3), st.integers(0, 3)), min_size=1, max_size=3
    ),
)
@pytest.mark.filterwarnings("ignore")
def test_any_damage_loads_or_raises_our_error(target, edits):
    model, (save, load, _) = Model(), WAYS[target[0]]
    model.fill(1)
    with tempfile.TemporaryDirectory() as folder:
        save(model, folder)
        data = bytearray(Path(folder, target[1]).read_bytes())
        for share, inserted, removed in edits:
            data[int(share * len(data)) : int(share * len(data)) + removed] = inserted
        Path(folder, target[1]).write_bytes(data)
        model.fill(3)
        try:
            load(model, folder)
        except OarlockError:
            assert model.values() == {3}
        with contextlib.suppress(OarlockError):
            survey(Path(folder))
