"""Small files of invented data, in the formats and under the names of the real data sets."""

import gzip
import io
import struct
import tarfile
import zipfile

import numpy as np
import scipy.io
from PIL import Image


def tar(members, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if content is None:
                member.type = tarfile.DIRTYPE
                archive.addfile(member)
            else:
                content = content.encode() if isinstance(content, str) else content
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def idx(array):
    return gzip.compress(
        struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
    )


def python2_batch(images, **labels):
    """A dict of a uint8 matrix and lists of numbers, in the opcodes of Python 2, whose strings are bytes."""

    def string(text):
        return b"U" + bytes([len(text)]) + text.encode()

    def numbers(values):
        return b"".join(b"J" + struct.pack("<i", value) for value in values)

    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01"
    array += numbers(images.shape) + b"\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
    array += b"(K\x03U\x01|NNN" + numbers([-1, -1, 0]) + b"tb\x89T"
    array += struct.pack("<i", images.size) + images.astype("u1").tobytes() + b"tb"
    lists = b"".join(string(name) + b"](" + numbers(values) + b"e" for name, values in labels.items())
    return b"\x80\x02}q\x01(" + string("data") + array + lists + b"u."


def picture(height, width, kind, orientation=1):
    rows, columns = np.mgrid[:height, :width]
    waves = [np.sin(rows / down + columns / across) for down, across in [(2, 9), (7, -1.5), (-4, 3)]]
    image, buffer = Image.fromarray((127.5 + 127 * np.dstack(waves)).astype("u1")), io.BytesIO()
    exif = image.getexif()
    exif[0x0112] = orientation
    image.save(buffer, kind, **({"exif": exif.tobytes()} if kind == "JPEG" else {}))
    return buffer.getvalue()


def sentence(random, length, words="the a film cat sat on mat good bad <unk> N Käse été"):
    words = words.split()
    return " ".join(words[int(len(words) * x * x)] for x in random.random_sample(length))


def mnist(random):
    for part, count in [("train", 200), ("t10k", 100)]:
        yield f"{part}-images-idx3-ubyte.gz", idx(random.randint(256, size=(count, 28, 28)))
        yield f"{part}-labels-idx1-ubyte.gz", idx(random.randint(10, size=count))


def cifar(random):
    def batch(count, **classes):
        labels = {name: random.randint(most, size=count) for name, most in classes.items()}
        return python2_batch(random.randint(256, size=(count, 3072)), **labels)

    ten = {
        f"cifar-10-batches-py/{name}": batch(2, labels=10) for name in ["data_batch_4", "test_batch", "data_batch_1"]
    }
    yield "cifar-10-python.tar.gz", tar({"cifar-10-batches-py": None, "cifar-10-batches-py/readme.html": "<p>", **ten})
    hundred = {f"cifar-100-python/{name}": batch(3, coarse_labels=20, fine_labels=100) for name in ["train", "test"]}
    yield "cifar-100-python.tar.gz", tar({"cifar-100-python": None, **hundred})


def uci_housing(random):
    rows = random.random_sample((13, 14)) * np.arange(1, 15) ** 2
    yield "housing.data", "".join("".join(f"{value:9.3f}" for value in row) + "\n" for row in rows).encode()
    yield "fit_a_line.fluid.tar", tar({"./__model__": "program", "./fc_0.w_0": "weights"}, "w")


def imdb(random):
    members = {"aclImdb/train/pos": None, "aclImdb/train/urls_pos.txt": "the the"}
    for number in range(3):
        for folder in ["test/neg", "train/neg", "train/unsup", "test/pos", "train/pos"]:
            text = f"THE Film's <br />well-made, ÉTÉ!\u00a0ok\t{sentence(random, 45)}.\r\n"
            members[f"aclImdb/{folder}/{7 - number}_3.txt"] = text
    yield "imdb%2FaclImdb_v1.tar.gz", tar({**members, "aclImdb/test/pos/9_9.txt": "..."})


def imikolov(random):
    def text(lengths):
        return "".join(f" {sentence(random, length)} \n" for length in lengths)

    parts = {"valid": text([2, 6, 4]), "test": text([5]), "train": text([1, 0, 3, 4, 5, 9, 7] * 3)}
    members = {f"./simple-examples/data/ptb.{name}.txt": content for name, content in parts.items()}
    yield "imikolov%2Fsimple-examples.tgz", tar(members)


def movielens(random):
    movies = (
        "1::Oar Story (1995)::Animation|Children's\n7::Été, L' (The Oar) (1961)::Drama\n3::2001: Up(1968)::Drama|War\n"
    )
    users = "1::F::1::10::48067\n9::M::56::16::70072-1234\n4::M::25::3::55117\n"
    ratings = [f"{random.choice([1, 9, 4])}::{random.choice([1, 7, 3])}::{1 + n % 5}::9783{n}\n" for n in range(30)]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in [("movies", movies), ("users", users), ("ratings", "".join(ratings))]:
            archive.writestr(f"ml-1m/{name}.dat", text.encode("latin1"))
    yield "movielens%2Fml-1m.zip", buffer.getvalue()


def conll05(random):
    rows = """The - (A0* (A0*
        old - * *
        cat - *) *)
        wants want (V*) *
        to - (A1* *
        sit sit * (V*
        down - *) *)
        . - * *

        Nothing -
        here -

        Go go (V*)

        Cats - (A0*)
        sit sit (V*)
        now - (AM-TMP*)
        """
    rows = [line.split() for line in rows.split("\n")]
    columns = {"props": ["\t".join(row[1:]) for row in rows], "words": ["".join(row[:1]) for row in rows]}
    members = {
        f"conll05st-release/test.wsj/{kind}/test.wsj.{kind}.gz": gzip.compress("\n".join([*lines, ""]).encode())
        for kind, lines in columns.items()
    }
    yield "conll05st-tests.tar.gz", tar(members)
    yield "conll05st%2FwordDict.txt", "<unk>\nThe\ncat \nbos\n\neos\nsit\nété\nto\n.\ncat\n".encode()
    yield "conll05st%2FverbDict.txt", b"sit\ngo\nwant\n"
    yield "conll05st%2FtargetDict.txt", b"B-V\nI-V\nO\nB-A1\nI-A1\nI-A0\nB-A0\nB-AM-TMP\n"
    yield "conll05st%2Femb", bytes(16)


def _pairs(random, lengths):
    other = "der die Käse ein Hund rot Boot the"
    lines = [f"{sentence(random, left)}\t{sentence(random, right, other)}\n" for left, right in lengths]
    return "".join([lines[0], "no tab\n", "a\tb\tc\n", "a\t\n", "\n", "a\u00a0cat\tHund \r\n", *lines[1:]])


def wmt14(random):
    members = {
        "wmt14/train/train": _pairs(random, [(3, 4), (78, 80), (79, 2), (2, 81), (6, 1)]),
        "wmt14/trg.dict": "<s>\n<e>\n<unk>\nder\nKäse\ndie\nHund\nrot\n",
        "wmt14/test/test": _pairs(random, [(5, 5), (1, 2)]),
        "wmt14/gen/gen": _pairs(random, [(2, 3)]),
        "wmt14/more/train/train": _pairs(random, [(4, 2)]),
        "wmt14/src.dict": "<s>\n<e>\n<unk>\nthe\nété\na\ncat\nfilm\n",
    }
    yield "wmt14.tgz", tar(members)


def wmt16(random):
    parts = {"val": [(2, 3)], "train": [(3, 4), (9, 8), (7, 12), (6, 1)], "test": [(5, 5), (1, 2)]}
    yield "wmt16.tar.gz", tar({f"wmt16/{name}": _pairs(random, lengths) for name, lengths in parts.items()})


def flowers(random):
    def mat(**rows):
        buffer = io.BytesIO()
        scipy.io.savemat(buffer, rows)
        return buffer.getvalue()

    images = {f"jpg/image_{n:05}.jpg": picture(230 + 40 * n, 420 - 20 * n, "JPEG") for n in [5, 2, 6, 1, 4, 3]}
    yield "102flowers.tgz", tar({"jpg": None, **images})
    yield "imagelabels.mat", mat(labels=np.array([77, 1, 102, 5, 9, 30], "u1"))
    yield "setid.mat", mat(tstid=np.array([1, 5, 6], "u2"), trnid=np.array([3, 2], "u2"), valid=np.array([4], "u2"))


def write_all(folder):
    for files in [mnist, cifar, uci_housing, imdb, imikolov, movielens, conll05, wmt14, wmt16, flowers]:
        for name, content in files(np.random.RandomState(0)):
            (folder / name).write_bytes(content)
