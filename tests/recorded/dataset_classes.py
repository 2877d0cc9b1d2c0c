"""Records what Paddle 2.4.2's data set classes make of the files of `dataset_files`.

Run it from the `tests` folder, with that release's Python and with no network:

    unshare -rn python -m recorded.dataset_classes
"""

import io
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from recorded import dataset_files
from recorded.dataset_files import picture, tar
from recorded.datasets import describe, names_of, serve
from recorded.harness import HERE
from recorded.samples._operators import P

EXPECTED = HERE / "expected" / "dataset_classes.json"
VOC = "VOCdevkit/VOC2012"
FILES = [
    "pets/dog/b.PNG",
    "pets/dog/a.png",
    "pets/cat/young/a.png",
    "pets/cat/z.png",
    "pets/cat/notes.txt",
    "pets/x.png",
]


def write_all(folder):
    """Pictures are PNG, whatever they are called, since every Pillow decodes that alike."""
    dataset_files.write_all(folder)
    lists = {"trainval": "b\na\n", "train": "a\n", "val": "b\r\n"}
    members = {f"{VOC}/ImageSets/Segmentation/{name}.txt": text for name, text in lists.items()}
    for height, name in enumerate("ab", 2):
        mask = io.BytesIO()
        Image.fromarray(np.arange(height * 3, dtype="u1").reshape(height, 3)).convert("P").save(mask, "PNG")
        members[f"{VOC}/JPEGImages/{name}.jpg"] = picture(height, 3, "PNG")
        members[f"{VOC}/SegmentationClass/{name}.png"] = mask.getvalue()
    (folder / "VOCtrainval_11-May-2012.tar").write_bytes(tar(members, "w"))
    (folder / "102flowers.tgz").write_bytes(tar({f"jpg/image_{n:05}.jpg": picture(n, 4, "PNG") for n in range(1, 7)}))


def plain(field):
    return (field.mode, np.asarray(field)) if isinstance(field, Image.Image) else field


def samples(dataset):
    return [type(each)(map(plain, each)) for each in map(dataset.__getitem__, range(len(dataset)))]


def pictures(name, *modes):
    def case():
        make = getattr(P.vision.datasets, name)
        transformed = make(transform=lambda image: np.asarray(image)[::2], backend="cv2")
        return [samples(transformed), *(samples(make(mode=m, backend=b)) for m in modes for b in ("pil", "cv2"))]

    return case


def folders():
    for height, name in enumerate(FILES, 1):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(picture(height, 2, "PNG"))
    Path("pets/bird").mkdir()
    classes, flat = P.vision.DatasetFolder("pets"), P.vision.ImageFolder("pets", transform=np.asarray)
    notes = P.vision.DatasetFolder("pets", os.path.basename, [".TXT"])
    paths = [Path(path).as_posix() for path in flat.samples]
    return classes.class_to_idx, classes.targets, samples(classes), paths, samples(flat), samples(notes)


def with_words(dataset):
    return dataset.word_idx, samples(dataset)


def ratings(**options):
    dataset = P.text.Movielens(**options)
    kinds, words = names_of(dataset.categories_dict), names_of(dataset.movie_title_dict)
    return [(*x[:5], [kinds[at] for at in x[5]], [words[at] for at in x[6]], x[7]) for x in samples(dataset)]


def roles():
    dataset = P.text.Conll05st()
    *dictionaries, labels = dataset.get_dict()
    rows = [(*x[:8], [names_of(labels)[at] for at in x[8]]) for x in samples(dataset)]
    return rows, dictionaries, Path(dataset.get_embedding()).name


def sources(mode, size, lang):
    """Paddle's targets are wrong."""
    dataset = P.text.WMT16(None, mode, size, size + 1, lang)
    return [each[0] for each in samples(dataset)], dataset.get_dict(lang)


CASES = {
    "MNIST": pictures("MNIST", "test"),
    "FashionMNIST": pictures("FashionMNIST", "test"),
    "Cifar10": pictures("Cifar10", "test"),
    "Cifar100": pictures("Cifar100", "test"),
    "Flowers": pictures("Flowers", "valid", "test"),
    "VOC2012": pictures("VOC2012", "valid", "test"),
    "folders": folders,
    "UCIHousing": lambda: [samples(P.text.UCIHousing(mode=mode)) for mode in ("train", "TEST")],
    "Imdb": lambda: with_words(P.text.Imdb(cutoff=20)),
    "Imikolov n-grams": lambda: with_words(P.text.Imikolov(window_size=3, mode="test", min_word_freq=6)),
    "Imikolov sentences": lambda: with_words(P.text.Imikolov(None, "seq", 5, min_word_freq=2)),
    "Movielens": lambda: (ratings(), ratings(mode="test", test_ratio=0.4, rand_seed=3)),
    "Conll05st": roles,
    "WMT14": lambda: [(samples(x), x.get_dict(True)) for x in (P.text.WMT14(None, m, 7) for m in ("train", "gen"))],
    "WMT16": lambda: (sources("train", 8, "en"), sources("val", 6, "de")),
}


def observe(name, files, setattr):
    """Runs a case in the current folder, and gives its result and the files that it asked for."""
    asked = serve(P.dataset, files, Path.cwd(), setattr)
    return [describe(CASES[name]()), sorted(asked)]


if __name__ == "__main__":
    assert not P.vision.__name__.startswith("oarlock"), "expected values must come from a real release"
    target, lines = EXPECTED.resolve(), []
    with tempfile.TemporaryDirectory() as files:
        write_all(Path(files))
        for name in CASES:
            os.chdir(tempfile.mkdtemp(dir=files))
            lines.append(f'"{name}":{json.dumps(observe(name, Path(files), setattr), separators=(",", ":"))}')
    target.write_text("{\n" + ",\n".join(lines) + "\n}\n")
