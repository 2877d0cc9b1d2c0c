"""Parameter archives: the bytes that v2 wrote, and what a damaged one does."""

import gzip
import io
import json
import struct
import tarfile

import numpy as np
import pytest
from click.testing import CliRunner
from v2.checks import dense, numbers

from oarlock.cli.inspect import inspect
from oarlock.errors import FormatError, MismatchError
from oarlock.paddle import v2 as paddle

Parameters = paddle.parameters.Parameters
W, B = numbers(4, 3), numbers(1, 3)


def as_v2_wrote(**values):
    """Built from the format's description: no end blocks, and dims that are not packed."""
    file = io.BytesIO()
    tar = tarfile.TarFile(fileobj=file, mode="w", format=tarfile.GNU_FORMAT)
    for name, array in values.items():
        config = bytes([10, len(name), *name.encode(), 16, array.size, *(b for dim in array.shape for b in (72, dim))])
        for member, data in (
            (name, struct.pack("<IIQ", 0, 4, array.size) + array.tobytes()),
            (f"{name}.protobuf", config),
        ):
            header = tarfile.TarInfo(member)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return file.getvalue()


@pytest.fixture
def parameters():
    return paddle.parameters.create(paddle.layer.fc(dense("x", 4), 3, name="f"))


ORIGINAL = as_v2_wrote(**{"_f.w0": W, "_f.wbias": B})


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_an_original_archive_loads(parameters, packed):
    loaded = Parameters.from_tar(io.BytesIO(packed(ORIGINAL)))
    got = paddle.infer(paddle.layer.get_layer("f"), loaded, [(np.ones(4),)])
    np.testing.assert_allclose(got, np.tanh(W.sum(0) + B), atol=1e-6)


def saved(parameters):
    parameters.to_tar(file := io.BytesIO())
    return file.getvalue()


def test_what_is_written_has_the_original_members():
    def members(data):
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            return [(each.name, each.mode, each.uid, each.mtime, tar.extractfile(each).read()) for each in tar]

    assert members(saved(Parameters.from_tar(io.BytesIO(ORIGINAL)))) == members(ORIGINAL)


@pytest.mark.parametrize("opener", [open, gzip.open, None])
def test_files_in_text_mode_gzip_files_and_paths(parameters, tmp_path, opener):
    path = tmp_path / "p.tar"
    if opener is None:
        parameters.to_tar(path)
        loaded = Parameters.from_tar(str(path))
    else:
        with opener(path, "w") as file:
            parameters.to_tar(file)
        with opener(path, "r") as file:
            loaded = Parameters.from_tar(file)
    assert loaded.names() == ["_f.w0", "_f.wbias"]
    np.testing.assert_array_equal(loaded["_f.w0"], parameters["_f.w0"])


def test_an_archive_cut_anywhere_is_refused_and_changes_nothing(parameters):
    whole, before = saved(Parameters.from_tar(io.BytesIO(ORIGINAL))), parameters["_f.w0"].copy()
    for end in [*range(0, 3590, 97), *range(512, 3585, 512)]:
        with pytest.raises(FormatError):
            parameters.init_from_tar(io.BytesIO(whole[:end]))
    np.testing.assert_array_equal(parameters["_f.w0"], before)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "a web page"),
        (ORIGINAL[:3072], "'_f.wbias' without its .protobuf"),
        (ORIGINAL[:2048] + b"x" + ORIGINAL[2049:], "no sound header at byte 2,048"),
        (ORIGINAL[:1536] + b"\xff" + ORIGINAL[1537:], "'_f.w0.protobuf' in the file is damaged"),
        (
            ORIGINAL.replace(b"\x10\x0cH\x04H\x03", b"\x10\x10H\x04H\x04"),
            "'_f.w0' in the file should have 16 values, but has 12",
        ),
        (gzip.compress(ORIGINAL, mtime=0)[:-6], "cut short"),
    ],
    ids=range(7),
)
def test_damage_is_named(data, cause):
    with pytest.raises(FormatError, match=cause):
        Parameters.from_tar(io.BytesIO(data))


def test_init_from_tar_checks_all_before_it_changes_any(parameters):
    before = parameters["_f.w0"].copy()
    misfit = as_v2_wrote(**{"_f.w0": W, "other": B, "_f.wbias": B.T.copy()})
    with pytest.raises(MismatchError, match=r"'_f.wbias' is \[1, 3\], but got \[3, 1\]"):
        parameters.init_from_tar(io.BytesIO(misfit))
    np.testing.assert_array_equal(parameters["_f.w0"], before)
    parameters.init_from_tar(io.BytesIO(misfit), exclude_params=["_f.wbias"])
    np.testing.assert_array_equal(parameters["_f.w0"], W)
    with pytest.raises(MismatchError, match="no weight matches"):
        parameters.init_from_tar(io.BytesIO(as_v2_wrote(other=B)))


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_inspect(tmp_path, packed):
    (tmp_path / "p").write_bytes(packed(ORIGINAL))
    report = json.loads(CliRunner().invoke(inspect, [str(tmp_path / "p"), "--json"]).output)
    assert [(each["name"], each["shape"]) for each in report["weights"]] == [("_f.w0", [4, 3]), ("_f.wbias", [1, 3])]
    (tmp_path / "p").write_bytes(packed(ORIGINAL[:3072]))
    result = CliRunner().invoke(inspect, [str(tmp_path / "p")])
    assert result.exit_code == 1
    assert "cut short" in result.output
