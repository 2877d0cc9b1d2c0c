import os
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from models import WAYS, Model
from recorded import harness
from recorded.harness import rand, stored

from oarlock.errors import MismatchError, MissingFileError, RunError
from oarlock.paddle import fluid
from oarlock.storage import pickle_writer

L, io = fluid.layers, fluid.io
DTYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]

tensors = arrays.arrays(st.sampled_from(DTYPES), arrays.array_shapes(min_dims=1, max_dims=3, min_side=0, max_side=14))
names = st.text("abAB01._@ 权", min_size=1, max_size=6).map("v{}".format)


@settings(max_examples=40)
@given(st.dictionaries(names, tensors, min_size=1, max_size=4), st.sampled_from(["separate", "combined", "pickles"]))
def test_anything_saved_loads_back_equal(saved, way):
    model = Model()
    model.program = fluid.Program()
    for name, array in saved.items():
        model.program.global_block().create_parameter(name=name, shape=array.shape, dtype=array.dtype)
        fluid.global_scope().var(name).get_tensor().set(array, fluid.CPUPlace())
    save, load, _ = WAYS[way]
    with tempfile.TemporaryDirectory() as folder:
        save(model, folder)
        with fluid.scope_guard(fluid.Scope()):
            load(model, folder)
            found = [{name: np.array(stored(name)) for name in saved}]
        if way == "pickles":
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # NumPy 2, about the module name that 1.x needs
                found.append(pickle.loads(Path(folder, "net.pdparams").read_bytes()))
    for loaded in found:
        assert {n: (a.dtype, a.shape, a.tobytes()) for n, a in loaded.items()} == {
            n: (a.dtype, a.shape, a.tobytes()) for n, a in saved.items()
        }


def test_the_bytes_of_a_tensor_with_lod(exe, tmp_path):
    variable = L.create_global_var([3, 1], 0, "int64", persistable=True, name="words")
    tensor = fluid.global_scope().var("words").get_tensor()
    tensor.set(np.array([[7], [8], [9]]), fluid.CPUPlace())
    tensor.set_lod([[0, 1, 3]])
    io.save_vars(exe, tmp_path, vars=[variable])
    header = "00000000 0100000000000000 1800000000000000" + np.array([0, 1, 3]).tobytes().hex()
    assert (tmp_path / "words").read_bytes() == bytes.fromhex(f"{header} 00000000 06000000 080310031001") + np.array(
        [7, 8, 9]
    ).tobytes()
    with fluid.scope_guard(fluid.Scope()):
        io.load_vars(exe, tmp_path, vars=[variable])
        assert stored("words").lod() == [[0, 1, 3]]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_of_every_protocol(protocol, tmp_path):
    large = rand(700, 500)
    state = {"large": large, "again": large, "columns": np.asfortranarray(rand(3, 4)), "swapped": rand(5).astype(">f4")}
    (tmp_path / "net.pdparams").write_bytes(pickle.dumps({**state, "named": ("w_0", large[:2]), "step": 3}, protocol))
    np.testing.assert_equal(fluid.load_program_state(tmp_path / "net"), {**state, "named": large[:2]})


PYTHON_2 = [
    b"(dp0\nS'w'\np1\ncnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I2\ntcnumpy\ndtype\n"
    b"(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\x00\\x00\\x80?\\x00\\x00\\x00\\xc0'\ntbs.",
    b"\x80\x02}U\x01wcnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K\x02\x85cnumpy\ndtype\n"
    b"U\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x08\x00\x00\x80?\x00\x00\x00\xc0tbs.",
]


@pytest.mark.parametrize("content", PYTHON_2)
def test_pickles_from_python_2(content, tmp_path):
    (tmp_path / "net.pdparams").write_bytes(content)
    assert fluid.load_program_state(tmp_path / "net.pdparams")["w"].tolist() == [1, -2]


def test_the_forms_that_2_x_gives_large_arrays_and_lod_tensors(tmp_path):
    class AsLoDTensor:
        def __reduce__(self):
            return eval, ("data", {"data": whole})

    whole = rand(3, 4)
    pieces = {"w@@.0": whole.ravel()[:7], "w@@.1": whole.ravel()[7:]}
    state = {
        **pieces,
        "UnpackBigParamInfor@@": {"w": {"OriginShape": (3, 4), "slices": list(pieces)}},
        "t": AsLoDTensor(),
    }
    (tmp_path / "net.pdparams").write_bytes(pickle.dumps(state, 2))
    np.testing.assert_equal(fluid.load_program_state(tmp_path / "net"), {"w": whole, "t": whole})


def test_an_array_too_long_for_protocol_2(monkeypatch, tmp_path):
    monkeypatch.setattr(pickle_writer, "_LONGEST_TEXT", 10)
    model = Model()
    model.fill(3)
    fluid.save(model.program, tmp_path / "net")
    model.fill(0)
    fluid.load(model.program, tmp_path / "net")
    assert model.values() == {3}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("folder", [Path("new") / "deeper", "~/model", "my 模型/", "."])
def test_any_spelling_of_a_path(way, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    model, (save, load, file) = Model(), WAYS[way]
    model.fill(1)
    save(model, folder)
    model.fill(0)
    load(model, folder)
    assert model.values() == {1}
    assert os.path.isfile(os.path.join(os.path.expanduser(folder), file))


@pytest.mark.parametrize("as_pickles", [True, False])
def test_training_resumes_exactly_from_the_saved_program(as_pickles, exe, tmp_path):
    sample = harness.samples_of("optim.training")["network"]
    with sample.built() as (loss, _):
        main = fluid.default_main_program()
        exe.run(fluid.default_startup_program())
        exe.run(feed=sample.feed())
        fluid.save(main, tmp_path / "net")
        io.save_persistables(exe, tmp_path / "folder")
        expected = [exe.run(feed=sample.feed(), fetch_list=[loss]) for _ in range(3)]
    program = fluid.Program.parse_from_string((tmp_path / "net.pdmodel").read_bytes())
    fluid.load(program, tmp_path / ("net" if as_pickles else "folder"), exe)
    assert [exe.run(program, sample.feed(), [loss.name]) for _ in range(3)] == expected


def test_an_inference_model_holds_only_what_its_targets_need(exe, tmp_path):
    a, b = fluid.data("a", [None, 3]), fluid.data("b", [None, 3])
    out = L.dropout(L.fc(a, 3) - b, 0.5)
    fluid.optimizer.Adam().minimize(L.mean(out * fluid.data("label", [None, 3])))
    exe.run(fluid.default_startup_program())
    before = str(fluid.default_main_program())
    names = io.save_inference_model(tmp_path, ["b", "a"], [out, a], exe)
    assert names == ["save_infer_model/scale_0.tmp_0", "save_infer_model/scale_1.tmp_0"]
    assert sorted(os.listdir(tmp_path)) == ["__model__", "fc_0.b_0", "fc_0.w_0"]
    assert str(fluid.default_main_program()) == before

    feed, weight = {"a": rand(2, 3), "b": rand(2, 3, salt=1)}, np.array(stored("fc_0.w_0"))
    program, feeds, fetches = io.load_inference_model(tmp_path, exe)
    assert feeds == ["b", "a"]
    for result in (exe.run(program, feed, fetches), exe.run(io.get_inference_program([out, a]), feed, [out, a])):
        np.testing.assert_allclose(result, [(feed["a"] @ weight - feed["b"]) / 2, feed["a"]], atol=1e-6)
    with pytest.warns(UserWarning, match="also need 'b'"):
        io.save_inference_model(tmp_path, "a", out, exe, program_only=True)


def test_checkpoints_rotate_and_keep_the_last_complete_one(tmp_path):
    model = Model()
    (tmp_path / "notes_for_me.txt").write_text("keep")
    (tmp_path / "checkpoint_9").mkdir()  # as a crash of Paddle 0.14 would leave it
    assert io.get_latest_checkpoint_serial(tmp_path) == io.get_latest_checkpoint_serial("") == -1
    for serial in range(4):
        model.fill(serial)
        io.save_checkpoint(model.exe, tmp_path, 0, {"step": serial}, model.program, max_num_checkpoints=2)
    io.save_checkpoint(model.exe, tmp_path, 1, None, model.program, max_num_checkpoints=0)
    assert sorted(os.listdir(tmp_path)) == ["checkpoint_3", "checkpoint_4", "checkpoint_9", "notes_for_me.txt"]
    assert io.get_latest_checkpoint_serial(tmp_path) == 3
    assert (tmp_path / "checkpoint_3" / "trainer_0" / "step").read_text() == "3"

    model.fill(0)
    io.load_checkpoint(model.exe, tmp_path, 3, model.program)
    assert model.values() == {3}
    with pytest.raises(MissingFileError):
        io.load_checkpoint(model.exe, tmp_path, 1, model.program)
    with pytest.raises(ValueError, match="serial must be 0 or more"):
        io.load_checkpoint(model.exe, tmp_path, -1, model.program)
    io.clean_checkpoint(tmp_path, delete_dir=True)
    assert os.listdir(tmp_path) == ["notes_for_me.txt"]


def test_persist_vars_without_grad(tmp_path):
    model = Model()
    model.fill(1)
    io.save_persist_vars_without_grad(model.exe, tmp_path, model.program)
    assert (tmp_path / "__model__" / "_SUCCESS").is_file()
    model.fill(0)
    io.load_persist_vars_without_grad(model.exe, tmp_path, model.program, has_model_dir=True)
    assert model.values() == {1}


def test_partial_loads_say_what_they_left(tmp_path):
    model = Model()
    model.fill(1)
    io.save_params(model.exe, tmp_path, model.program)
    state, other = fluid.load_program_state(tmp_path), Model(prefix="other")
    with pytest.raises(MismatchError, match="no weight matches"):
        fluid.set_program_state(other.program, state)
    with pytest.raises(MismatchError, match="no weight would be loaded"):
        io.load_vars(other.exe, tmp_path, other.program, predicate=lambda v: (tmp_path / v.name).exists())
    with pytest.raises(MismatchError, match="no file in"):
        fluid.load(other.program, tmp_path)

    model.fill(0)
    with pytest.warns(UserWarning, match="no variable for 'extra'"):
        fluid.set_program_state(model.program, {**state, "extra": np.zeros(1)})
    state["layer_second.b_0"] += 1
    assert model.values() == {1}
    (tmp_path / "layer_second.b_0").unlink()
    with pytest.warns(UserWarning, match="no file for 'layer_second.b_0'"):
        fluid.load(model.program, tmp_path)


def test_saving_before_the_startup_program_writes_nothing(exe, tmp_path):
    L.create_parameter([1], "float32", "w")
    with pytest.raises(RunError, match="cannot save 'w'"):
        io.save_params(exe, tmp_path / "new")
    assert os.listdir(tmp_path) == []
