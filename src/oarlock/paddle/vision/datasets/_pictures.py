"""What the published data sets share: the choice of a part and a back end, and pictures kept as their files' bytes."""

import io
from collections.abc import Callable, Iterable

import numpy as np
from PIL import Image

from oarlock.errors import FormatError
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.layers.common import choice
from oarlock.frontend.loaders.datasets import Dataset
from oarlock.ir.aliases import PathLike
from oarlock.paddle.vision.image import get_image_backend
from oarlock.storage.archives import tar_members

Transform = Callable[..., object] | None


class Pictures(Dataset):
    def __init__(self, mode: str, modes: Iterable[str], transform: Transform, backend: str | None) -> None:
        self.mode, self.transform, self.dtype = choice("mode", mode.lower(), *modes), transform, get_default_dtype()
        self.backend = choice("backend", backend or get_image_backend(), "pil", "cv2")

    def _transformed(self, picture: Image.Image | np.ndarray) -> object:
        """The transform gets the back end's kind of image. With "cv2", what it gives is made floating-point."""
        if self.backend == "cv2":
            picture = np.array(picture)  # a copy, since a transform may work in place
        elif isinstance(picture, np.ndarray):
            picture = Image.fromarray(picture.astype(np.uint8))
        result = picture if self.transform is None else self.transform(picture)
        return result.astype(self.dtype) if self.backend == "cv2" and hasattr(result, "astype") else result


class PictureArchive:
    """Some of a tar file's pictures, in memory. Nothing is unpacked, and a loader's workers share no open file."""

    def __init__(self, path: PathLike, names: Iterable[str]) -> None:
        wanted = set(names)
        members = tar_members(path, lambda name: name.removeprefix("./") in wanted)
        self._path, self._files = path, {name.removeprefix("./"): content for name, content in members}
        if missing := wanted - self._files.keys():
            raise FormatError(f"{path} holds no {min(missing)}")

    def __getitem__(self, name: str) -> Image.Image:
        try:
            picture = Image.open(io.BytesIO(self._files[name]), formats=["JPEG", "PNG"])
            picture.load()
        except OSError:
            raise FormatError(f"{name} in {self._path} is not a whole JPEG or PNG file") from None
        return picture
