"""Data sets of the files in a folder."""

import os
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from PIL import Image

from oarlock.errors import FormatError, MissingFileError, RunError
from oarlock.frontend import image_codec
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.loaders.datasets import Dataset
from oarlock.ir.aliases import PathLike
from oarlock.paddle.vision.datasets._pictures import Transform
from oarlock.paddle.vision.image import get_image_backend
from oarlock.storage.folder import as_path
from oarlock.storage.source import opened

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp")

_Test = Callable[[str], bool] | None
_UNREADABLE = "{} is damaged, or is not a picture"


def pil_loader(path: PathLike) -> Image.Image:
    with opened(as_path(path)) as source:
        try:
            return Image.open(source.file).convert("RGB")
        except OSError:
            raise FormatError(_UNREADABLE.format(path)) from None


def cv2_loader(path: PathLike) -> np.ndarray:
    """Returns RGB, unlike OpenCV itself."""
    with opened(as_path(path)) as source:
        pixels = image_codec.decode(source.file.read(), is_color=True)
    if pixels is None:
        raise FormatError(_UNREADABLE.format(path))
    cv2 = image_codec.opencv()
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if cv2 else pixels[..., ::-1].copy()


def default_loader(path: PathLike) -> Image.Image | np.ndarray:
    return (cv2_loader if get_image_backend() == "cv2" else pil_loader)(path)


def has_valid_extension(filename: str, extensions: Sequence[str]) -> bool:
    endings = [extensions] if isinstance(extensions, str) else extensions
    return any(filename.lower().endswith(ending.lower()) for ending in endings)


def _files(folder: PathLike, extensions: Sequence[str] | None, is_valid_file: _Test) -> list[str]:
    """The files at any depth that pass both tests, in order, without the `._name` files that macOS adds."""
    listings = sorted(os.walk(os.path.expanduser(folder), followlinks=True))
    paths = (os.path.join(at, name) for at, _, names in listings for name in sorted(names) if not name.startswith("._"))
    named = (path for path in paths if extensions is None or has_valid_extension(path, extensions))
    return list(filter(is_valid_file, named))


def make_dataset(
    dir: PathLike, class_to_idx: Mapping[str, int], extensions: Sequence[str] | None, is_valid_file: _Test = None
) -> list[tuple[str, int]]:
    """The path and class of each file in the folders that are named after the classes."""
    classes = sorted(class_to_idx.items())
    return [(path, at) for name, at in classes for path in _files(os.path.join(dir, name), extensions, is_valid_file)]


class _Folder(Dataset):
    samples: Sequence[object]
    _place: str

    def __init__(
        self,
        root: PathLike,
        loader: Callable[[str], object] | None = None,
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        is_valid_file: _Test = None,
    ) -> None:
        if not as_path(root).is_dir():
            raise MissingFileError(f"there is no folder {root}")
        self.root, self.loader, self.transform = root, loader or default_loader, transform
        self.extensions = IMG_EXTENSIONS if extensions is None and is_valid_file is None else extensions
        self.dtype = get_default_dtype()
        self._list_samples(is_valid_file)
        if not self.samples:
            wanted = "that is_valid_file accepts" if is_valid_file else f"ending in {self.extensions}"
            raise RunError(f"found no file {wanted} in {self._place} {root}")

    def _list_samples(self, is_valid_file: _Test) -> None:
        raise NotImplementedError

    def _loaded(self, path: str) -> object:
        return self.loader(path) if self.transform is None else self.transform(self.loader(path))

    def __len__(self) -> int:
        return len(self.samples)


class DatasetFolder(_Folder):
    """A folder for each class, numbered by name. A sample is what `loader` and `transform` give, and its class.

    Differs: `is_valid_file` chooses the files, where Paddle ignores it.
    """

    samples: list[tuple[str, int]]
    _place = "the subfolders of"

    def _find_classes(self, dir: PathLike) -> tuple[list[str], dict[str, int]]:
        names = sorted(each.name for each in as_path(dir).iterdir() if each.is_dir())
        return names, {name: at for at, name in enumerate(names)}

    def _list_samples(self, is_valid_file: _Test) -> None:
        self.classes, self.class_to_idx = self._find_classes(self.root)
        self.samples = make_dataset(self.root, self.class_to_idx, self.extensions, is_valid_file)
        self.targets = [label for _, label in self.samples]

    def __getitem__(self, index: int) -> tuple[object, int]:
        path, label = self.samples[index]
        return self._loaded(path), label


class ImageFolder(_Folder):
    """The pictures at any depth of a folder. A sample is a list of one.

    Differs: `is_valid_file` chooses the files, where Paddle ignores it.
    """

    samples: list[str]
    _place = "the folder"

    def _list_samples(self, is_valid_file: _Test) -> None:
        self.samples = _files(self.root, self.extensions, is_valid_file)

    def __getitem__(self, index: int) -> list[object]:
        return [self._loaded(self.samples[index])]
