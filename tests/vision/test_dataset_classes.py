"""The data sets of `paddle.vision` and `paddle.text`, against what Paddle 2.4 made of the same files."""

import json
import os
import pickle
import socket
from pathlib import Path

import numpy as np
import pytest
from recorded import dataset_classes as recorded
from recorded.dataset_files import picture, tar

from oarlock.errors import ArgumentError, FormatError, MissingFileError, OarlockError, RunError
from oarlock.paddle import dataset, text, vision

EXPECTED = json.loads(recorded.EXPECTED.read_text())


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    recorded.write_all(folder := tmp_path_factory.mktemp("files"))
    return folder


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch, eager):
    def unreachable(*_, **__):
        raise socket.gaierror("no network")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", unreachable)
    monkeypatch.setattr(dataset.common, "DATA_HOME", str(tmp_path / "cache"))


def written(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return name


@pytest.mark.parametrize("name", recorded.CASES)
def test_samples_and_downloads_are_paddles(name, files, monkeypatch):
    assert recorded.observe(name, files, monkeypatch.setattr) == EXPECTED[name]


def test_translations_have_the_targets_own_words():
    path = written("mine.tgz", tar({"wmt16/train": "a cat\teine Katze\ncat\tKatze\n"}))
    captions = text.WMT16(path, "train", 5, 4)
    assert captions.get_dict("de") == {"<s>": 0, "<e>": 1, "<unk>": 2, "Katze": 3}
    assert captions.get_dict("en", reverse=True) == {0: "<s>", 1: "<e>", 2: "<unk>", 3: "cat", 4: "a"}
    assert [each.tolist() for each in captions[0]] == [[0, 4, 3, 1], [0, 2, 3], [2, 3, 1]]


def test_a_corpus_saved_on_windows_reads_the_same():
    def captions(corpus):
        return text.WMT16(written("mine.tgz", tar({"wmt16/train": corpus})), "train", 9, 9).src_dict

    assert captions("\ufeffcafé\tKaffee\r\n") == captions("café\tKaffee\n")
    with pytest.raises(FormatError, match="not UTF-8 text at line 2"):
        captions("a\tein\ncafé\tKaffee\n".encode("cp1252"))


def test_an_empty_review_is_integers(files):
    reviews = text.Imdb(files / "imdb%2FaclImdb_v1.tar.gz", "test")
    assert {(words.dtype.name, len(words) > 0) for words, _ in reviews} == {("int64", True), ("int64", False)}


def test_a_data_set_is_sent_to_a_worker_whole(files):
    scenes = vision.VOC2012(files / "VOCtrainval_11-May-2012.tar", backend="cv2")
    np.testing.assert_equal(pickle.loads(pickle.dumps(scenes))[1], scenes[1])


def test_a_transform_cannot_change_the_data(files):
    erasing = vision.transforms.RandomErasing(1, inplace=True)
    photographs = vision.Cifar10(files / "cifar-10-python.tar.gz", transform=erasing, backend="cv2")
    before = photographs.data[0][0].copy()
    assert (photographs[0][0] == 0).sum() > (before == 0).sum()
    np.testing.assert_array_equal(photographs.data[0][0], before)


def test_no_archive_is_unpacked(files):
    members = {"../escaped": "x", "./jpg/image_00004.jpg": picture(2, 2, "JPEG")}
    tables = files / "imagelabels.mat", files / "setid.mat"
    assert vision.Flowers(written("in/mine.tgz", tar(members)), *tables, "valid")[0][0].size == (2, 2)
    assert [each.as_posix() for each in sorted(Path().rglob("*"))] == ["in", "in/mine.tgz"]
    with pytest.raises(FormatError, match=r"mine.tgz holds no jpg/image_00001.jpg"):
        vision.Flowers("in/mine.tgz", *tables)


def test_a_batch_cannot_run_code():
    class Hostile:
        def __reduce__(self):
            return os.mkdir, ("made",)

    with pytest.raises(FormatError, match="data_batch_1"):
        vision.Cifar10(written("mine.tgz", tar({"data_batch_1": pickle.dumps(Hostile())})))
    assert not Path("made").exists()


def test_the_attribute_files_of_macos_are_not_samples():
    written("pets/cat/a.png", picture(2, 2, "PNG"))
    written("pets/cat/._a.png", b"attributes")
    reviews = tar({"aclImdb/train/pos/._1.txt": "attributes", "aclImdb/train/pos/1.txt": "good"})
    assert len(vision.DatasetFolder("pets")) == len(text.Imdb(written("mine.tgz", reviews))) == 1


def test_is_valid_file_chooses_among_all_files():
    for name in "a.png", "b.png", "b.gif":
        written(f"pets/{name}", b"")
    chosen = vision.ImageFolder("pets", is_valid_file=lambda path: Path(path).stem == "b").samples
    assert [Path(each).name for each in chosen] == ["b.gif", "b.png"]


@pytest.mark.parametrize("backend", ["pil", "cv2"])
def test_a_folders_pictures_are_rgb_or_named_as_damaged(backend):
    vision.set_image_backend(backend)
    written("花/a.png", picture(3, 2, "PNG"))
    written("花/b.png", picture(30, 20, "PNG")[:99])
    pictures = vision.ImageFolder("花")
    with vision.image_load("花/a.png", "pil") as expected:
        np.testing.assert_array_equal(pictures[0][0], expected)
    with pytest.raises(FormatError, match=r"b.png is damaged"):
        pictures[1]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: vision.MNIST(mode="test"), OarlockError, "cannot be reached.*put it at .*cache.mnist.t10k-images"),
        (lambda: text.Imdb(download=False), ArgumentError, "data_file must name a file"),
        (lambda: text.UCIHousing("absent.data"), MissingFileError, "absent.data"),
        (lambda: vision.Cifar10(mode="valid"), ArgumentError, "mode must be 'train' or 'test'"),
        (lambda: vision.VOC2012(written("a.tar", b"<html>" * 99)), FormatError, "a.tar is cut short or is not"),
        (lambda: vision.Flowers(*[written("a", b"<html>" * 99)] * 3), FormatError, "not a MATLAB file"),
        (lambda: text.WMT14(), ArgumentError, "dict_size must be given"),
        (lambda: vision.ImageFolder("absent"), MissingFileError, "no folder absent"),
        (lambda: vision.DatasetFolder("."), RunError, "found no file ending in .* the subfolders of"),
    ],
)
def test_mistakes_name_their_cause(make, error, message):
    with pytest.raises(error, match=f"(?s)test_dataset_classes.py:.*{message}"):
        make()
