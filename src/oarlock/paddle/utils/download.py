"""Downloads of pretrained weights, into Paddle's own cache."""

import os
from collections.abc import Iterable

from oarlock.errors import ArgumentError
from oarlock.frontend.downloads import archives
from oarlock.frontend.downloads.transfer import md5_of, retrieve
from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import PathLike
from oarlock.storage.folder import as_path

__all__ = ["get_path_from_url", "get_weights_path_from_url", "is_url"]

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DOWNLOAD_RETRY_LIMIT = 3


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """Returns the path of a file in `WEIGHTS_HOME`, after downloading it unless it is there."""
    return get_path_from_url(url, WEIGHTS_HOME, md5sum)


def get_path_from_url(
    url: str,
    root_dir: PathLike,
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """Returns the path of a file in `root_dir`, or of what it unpacks to, after downloading it unless it is there.

    Differs: `check_exist=False` downloads the file again, where Paddle keeps it. Both methods use Python's own client.
    """
    choice("method", method, "get", "wget")
    if not (isinstance(url, str) and is_url(url) and os.path.basename(url)):
        raise ArgumentError(f"expected the http or https address of a file, but got {url!r}")
    path = as_path(_map_path(url, root_dir))
    wanted = md5sum.lower() if md5sum else None
    found = md5_of(path) if wanted and path.exists() else None
    if not (check_exist and path.exists() and found == wanted):
        retrieve(url, path, wanted, None if found == wanted else found)
    return _decompress(path) if decompress and archives.is_archive(path) else str(path)


def _map_path(url: str, root_dir: PathLike) -> str:
    return os.path.join(root_dir, os.path.basename(url))


def _download(url: str, path: PathLike, md5sum: str | None = None, method: str = "get") -> str:
    return get_path_from_url(url, path, md5sum, decompress=False, method=method)


def _md5check(fullname: PathLike, md5sum: str | None = None) -> bool:
    return md5sum is None or md5_of(as_path(fullname)) == md5sum.lower()


def _decompress(fname: PathLike) -> str:
    return str(archives.unpack_beside(as_path(fname)))


def _get_unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """Returns one endpoint for each host."""
    return set({each.partition(":")[0]: each for each in sorted(trainer_endpoints, reverse=True)}.values())
