"""One download, with a progress bar. pooch writes beside the target, and renames once the checksum is right."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from oarlock.errors import StorageError
from oarlock.storage.source import opened

_ATTEMPTS = 3
_FAILURES = (OSError, ValueError)  # pooch raises ValueError for a wrong checksum
_TIMEOUTS = (5, 30)  # seconds to connect, and of silence after that


class DownloadError(StorageError, RuntimeError):
    """A file is not in the cache and could not be fetched."""


def md5_of(path: Path) -> str:
    import pooch

    with opened(path) as source:  # for its errors, which say what is wrong with the path
        return pooch.file_hash(source.name, "md5")


def retrieve(url: str, path: Path, md5: str | None, found_md5: str | None = None, instead: str = "") -> None:
    """Downloads `url` to `path`. A file already there, with checksum `found_md5`, stays until a good copy arrives.

    `instead` ends the advice on how to do it by hand.
    """
    import tenacity

    bar = _Bar(path.name)
    # Only a transfer that has begun is tried again: an unreachable server or a missing file is reported at once.
    worth_retrying = tenacity.retry_if_exception(lambda error: isinstance(error, _FAILURES) and bar.answered)
    retrying = tenacity.Retrying(stop=tenacity.stop_after_attempt(_ATTEMPTS), retry=worth_retrying, reraise=True)
    try:
        retrying(_attempt, url, path, md5, bar)
    except _FAILURES as error:
        advice = [f"Get it from {url}", instead or f"and put it at {path}"]
        if found_md5:
            advice.append(f"The file there now is unchanged, but its MD5 is {found_md5}, not {md5}.")
        raise DownloadError(f"cannot download {path.name}: {_cause(error, bar)}", *advice) from None
    finally:
        bar.close()


def _attempt(url: str, path: Path, md5: str | None, bar: "_Bar") -> None:
    import pooch

    bar.total = None

    def downloader(url: str, temporary: str, registry: object) -> None:
        os.remove(temporary)  # pooch makes it private, and a cache may be shared
        with open(temporary, "xb") as file, contextlib.ExitStack() as responses:
            bar.received = file.tell
            hooks = {"response": lambda response, **_: responses.enter_context(response)}  # pooch closes none
            pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=_TIMEOUTS, hooks=hooks)(
                url, file, registry
            )

    path.parent.mkdir(parents=True, exist_ok=True)
    pooch.core.stream_download(url, path, md5 and f"md5:{md5}", downloader)


def _cause(error: Exception, bar: "_Bar") -> str:
    from requests import exceptions  # type: ignore[import-untyped,unused-ignore]

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, exceptions.SSLError):
        return "no secure connection could be made"
    if isinstance(error, exceptions.RequestException) and bar.answered:
        return "the connection broke"
    if isinstance(error, (exceptions.ConnectionError, exceptions.Timeout)):
        return "the server cannot be reached"
    if isinstance(error, ValueError) and bar.answered:
        return "what arrived has the wrong checksum"
    return getattr(error, "strerror", None) or str(error)


class _Bar:
    """rich's progress bar, with the tqdm interface that pooch expects. It appears with the first bytes."""

    def __init__(self, name: str) -> None:
        from rich import console, progress

        self.total: int | None = None  # pooch sets it once the server has answered, to 0 if that gave no size
        self.received: Callable[[], int] = lambda: 0
        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            redirect_stdout=False,
        )
        self._task = self._progress.add_task(name, total=None)

    @property
    def answered(self) -> bool:
        return self.total is not None

    def update(self, count: int) -> None:
        """Shows the size of the file so far. pooch's `count` is a whole chunk even if less arrived."""
        self._progress.update(self._task, total=self.total or None, completed=self.received())
        self._progress.start()

    def reset(self) -> None:
        pass

    def close(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()
