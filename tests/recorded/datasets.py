"""Records what Paddle 1.8.5's data set readers make of the files of `dataset_files`.

Run it from the `tests` folder, with that release's Python and with no network:

    unshare -rn python -m recorded.datasets
"""

import hashlib
import inspect
import itertools
import json
import os
import pickle
import re
import tempfile
from pathlib import Path

import numpy as np

from recorded import dataset_files
from recorded.dataset_files import picture

EXPECTED = Path(__file__).parent / "expected" / "datasets.json"
MODULES = ["cifar", "conll05", "flowers", "imdb", "imikolov", "mnist", "movielens", "uci_housing", "wmt14", "wmt16"]
MACHINE_SPECIFIC = ["DATA_HOME", "retcode"]  # the second is left over from a probe for OpenCV


def describe(value):
    """Text that differs if any type, order or value does. A long array goes by its digest."""
    if isinstance(value, np.ndarray):
        content = hashlib.sha256(value.tobytes()).hexdigest()[:12] if value.size > 16 else value.round(12).tolist()
        return f"{value.dtype}{value.shape}:{content}"
    if isinstance(value, dict):
        return f"dict({describe(list(value.items()))})"
    if isinstance(value, (list, tuple)):
        text = f"{type(value).__name__[0]}({','.join(map(describe, value))})"
        return text if len(value) < 100 else f"{len(value)}:{hashlib.sha256(text.encode()).hexdigest()}:{text[:80]}"
    return f"{value.dtype}:{value}" if isinstance(value, np.generic) else repr(value)


def read(reader, most=None):
    return list(itertools.islice(reader(), most))


def names_of(ids):
    """Paddle's ids for these follow the order of a set, so only what they stand for can be compared."""
    assert sorted(ids.values()) == list(range(len(ids)))
    return {index: name for name, index in ids.items()}


def ratings(d, reader):
    categories, words = names_of(d.movielens.movie_categories()), names_of(d.movielens.get_movie_title_dict())
    samples = read(reader)
    for sample in samples:
        sample[5:7] = [categories[index] for index in sample[5]], [words[index] for index in sample[6]]
    return samples


def roles(d):
    labels = names_of(d.conll05.get_dict()[2])
    return [(*sample[:8], [labels[index] for index in sample[8]]) for sample in read(d.conll05.test())]


def role_pairs(d):
    labels = [name for _, name in sorted(names_of(d.conll05.get_dict()[2]).items())]
    return sorted(zip(labels[::2], labels[1::2])), labels[-1]


def captions(d, part, *arguments):
    samples = read(getattr(d.wmt16, part)(*arguments))
    lists = sorted(Path(d.common.DATA_HOME, "wmt16").glob("*.dict"))
    return samples, [(path.name, path.read_bytes()) for path in lists]


def caption_dictionaries(d):
    read(d.wmt16.train(7, 6))
    return d.wmt16.get_dict("en", 7), d.wmt16.get_dict("de", 6, reverse=True)


def captions_with_an_older_dictionary(d):
    Path(d.common.DATA_HOME, "wmt16", "en_5.dict").write_bytes(b"<s>\n<e>\n<unk>\nmat\ncat\n")
    return captions(d, "test", 5, 5)


def shards(d):
    for number in range(4):
        Path(f"{number:02}.json").write_text(json.dumps([number, number + 10]))
    return [read(d.common.cluster_files_reader("*.json", 3, trainer, json.load)) for trainer in range(3)]


def image_batches(d):
    Path("images.tar").write_bytes(dataset_files.tar({name: name * 3 for name in "caedb"}, "w"))
    listing = d.image.batch_images_from_tar("images.tar", "some", {"a": 1, "b": 2, "c": 3}, 2)
    paths = sorted(Path(listing).read_text().splitlines())
    return listing, [(os.path.relpath(path), pickle.loads(Path(path).read_bytes())) for path in paths]


def label_of(sample):
    return sample[0][:3], sample[1]


CASES = {
    "mnist": lambda d: (read(d.mnist.train()), read(d.mnist.test())),
    "cifar10": lambda d: (read(d.cifar.train10()), read(d.cifar.test10()), read(d.cifar.test10(cycle=True), 5)),
    "cifar100": lambda d: (read(d.cifar.train100()), read(d.cifar.test100())),
    "uci_housing": lambda d: (read(d.uci_housing.train()), read(d.uci_housing.test()), d.uci_housing.predict_reader()),
    "uci_housing model": lambda d: sorted(
        (f.name, f.read_bytes()) for f in Path(d.uci_housing.fluid_model()).iterdir()
    ),
    "imdb dictionaries": lambda d: (d.imdb.word_dict(), d.imdb.build_dict(re.compile(".*/train/pos/.*"), 2)),
    "imdb": lambda d: [read(part(d.imdb.build_dict(re.compile(".*txt"), 20))) for part in (d.imdb.train, d.imdb.test)],
    "imikolov dictionaries": lambda d: (d.imikolov.build_dict(0), d.imikolov.build_dict(min_word_freq=7)),
    "imikolov n-grams": lambda d: [
        read(part(d.imikolov.build_dict(6), 5)) for part in (d.imikolov.train, d.imikolov.test)
    ],
    "imikolov sentences": lambda d: [
        read(d.imikolov.train(d.imikolov.build_dict(6), n, d.imikolov.DataType.SEQ)) for n in (-1, 0, 5)
    ],
    "movielens": lambda d: (ratings(d, d.movielens.train()), ratings(d, d.movielens.test())),
    "movielens split": lambda d: ratings(d, d.movielens.test(rand_seed=3, test_ratio=0.4)),
    "movielens tables": lambda d: (
        [d.movielens.max_movie_id(), d.movielens.max_user_id(), d.movielens.max_job_id()],
        [d.movielens.movie_info(), d.movielens.user_info(), vars(d.movielens.user_info()[9])["is_male"]],
        [sorted(d.movielens.get_movie_title_dict()), sorted(d.movielens.movie_categories())],
    ),
    "conll05": roles,
    "conll05 dictionaries": lambda d: (d.conll05.get_dict()[:2], role_pairs(d), Path(d.conll05.get_embedding()).name),
    "wmt14": lambda d: (read(d.wmt14.train(7)), read(d.wmt14.test(30000)), read(d.wmt14.gen(4))),
    "wmt14 dictionaries": lambda d: (d.wmt14.get_dict(5), d.wmt14.get_dict(100, reverse=False)),
    "wmt16 train": lambda d: captions(d, "train", 8, 6),
    "wmt16 test": lambda d: captions(d, "test", 50000, 50000, "de"),
    "wmt16 validation": lambda d: captions(d, "validation", 3, -1),
    "wmt16 dictionaries": caption_dictionaries,
    "wmt16 older dictionary": captions_with_an_older_dictionary,
    "flowers": lambda d: [
        read(d.flowers.train(label_of, use_xmap=False)),
        read(d.flowers.test(label_of, use_xmap=False, cycle=True), 5),
        read(d.flowers.valid(label_of)),
    ],
    "shards": shards,
    "image batches": image_batches,
}


def seeded(make):
    np.random.seed(1)
    return make()


def thinned(reader):
    return [pixels[::1999] for pixels, _ in reader()]


def transformed(d, *arguments, is_color=True, **keywords):
    Path("wide.png").write_bytes(picture(14, 23, "PNG"))
    return [d.image.load_and_transform("wide.png", *arguments, is_color, **keywords) for _ in range(4)]


# Each gives a list of arrays. They may be off by a level, as two libraries' rounding is.
IMAGES = {
    "png": lambda d: [d.image.load_image_bytes(picture(5, 6, "PNG"), color) for color in (True, False)],
    "turned jpeg": lambda d: [d.image.load_image_bytes(picture(5, 9, "JPEG", 6), color) for color in (True, False)],
    "resized": lambda d: [d.image.resize_short(d.image.load_image_bytes(picture(9, 7, "PNG")), n) for n in (3, 7, 10)],
    "resized floats": lambda d: [d.image.resize_short(np.arange(20.0).reshape(4, 5, 1) ** 2 * 9, 6)],
    "training": lambda d: seeded(lambda: transformed(d, 8, 4, True, mean=[10, 20, 30])),
    "grey": lambda d: transformed(d, 9, 4, False, is_color=False, mean=[100])[:1],
    "mean image": lambda d: transformed(d, 5, 2, False, mean=np.arange(12).reshape(3, 2, 2) * 5)[:1],
    "flowers for training": lambda d: seeded(lambda: thinned(d.flowers.train(use_xmap=False))),
    "flowers for testing": lambda d: thinned(d.flowers.test(use_xmap=False)),
}

COMPAT = {
    "to_text": lambda c: [
        c.to_text(x) for x in (None, b"\xc3\xa9", "a", 3, [b"a", 1.5, [b"b"]], (b"a",), {b"a"}, {b"k": b"v"})
    ],
    "to_text in place": lambda c: [(c.to_text(x, "latin1", True) is x, x) for x in ([b"\xe9"], {"a"}, {b"k": b"v"})],
    "to_bytes": lambda c: [c.to_bytes(x) for x in (None, "é", b"a", ["a", None], {"a"})],
    "to_bytes in place": lambda c: [(c.to_bytes(x, "gbk", True) is x, x) for x in (["桨"], {b"a"})],
    "round": lambda c: [
        c.round(*x) for x in [(0.5,), (2.5,), (-2.5,), (-0.2,), (0,), (-0.0,), (0.125, 2), (25, -1), (3,)]
    ],
    "the rest": lambda c: (c.floor_division(-7, 2), c.get_exception_message(KeyError("k")), c.long_type, c.int_type),
}


def surface(module):
    """A module's constants, and the parameters of its public functions."""
    constants = {name: value for name, value in vars(module).items() if isinstance(value, (str, int, list))}
    constants = {name: value for name, value in constants.items() if name[0] != "_" and name not in MACHINE_SPECIFIC}
    functions = {
        name: list(inspect.signature(value).parameters)
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__ and name[0] != "_" and name != "unittest"
    }
    return constants, functions


def serve(dataset, files, home, setattr):
    """Makes `home` the cache and answers downloads from `files`. The set that it returns collects the requests."""
    asked = set()

    def download(url, module_name, md5sum, save_name=None):
        name = save_name or url.split("/")[-1]
        asked.add(f"{url} {md5sum} {module_name}/{name}")
        (home / module_name).mkdir(exist_ok=True)
        (home / module_name / name).write_bytes((files / name).read_bytes())
        return str(home / module_name / name)

    (home / "wmt16").mkdir()
    setattr(dataset.common, "DATA_HOME", str(home))
    for module in (dataset.common, dataset.flowers):
        if "download" in vars(module):
            setattr(module, "download", download)
    return asked


def record():
    import paddle

    assert paddle.__version__ == "1.8.5"
    target = EXPECTED.resolve()
    expected = {f"{name} surface": surface(getattr(paddle.dataset, name)) for name in [*MODULES, "image", "common"]}
    with tempfile.TemporaryDirectory() as files:
        dataset_files.write_all(Path(files))
        for name, case in {**CASES, **IMAGES}.items():
            os.chdir(tempfile.mkdtemp(dir=files))
            asked = serve(paddle.dataset, Path(files), Path.cwd(), setattr)
            result = case(paddle.dataset)
            if name in IMAGES:
                expected[name] = [[str(each.dtype), each.astype(float).round(2).tolist()] for each in result]
            else:
                expected[name] = [describe(result), sorted(asked)]
    expected.update({name: describe(case(paddle.compat)) for name, case in COMPAT.items()})
    lines = [f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in expected.items()]
    target.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
