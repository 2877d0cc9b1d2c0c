"""What `oarlock run` does besides when a launcher has started it."""

import contextlib
import json
import os
import sys
import time
from types import TracebackType

from oarlock.cli.report import report_uncaught
from oarlock.kernels import job


def prepare_worker() -> None:
    if job.is_launched():
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        sys.excepthook = _report_to_launcher
        if os.environ.pop(job.ONE_LOG, None):
            os.dup2(1, 2)


def _report_to_launcher(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """The file has the form that torch's agent reads, and appears whole: the worker may be stopped at any moment."""
    report_uncaught(kind, error, trace)
    if path := os.environ.get("TORCHELASTIC_ERROR_FILE"):
        details = {"timestamp": str(int(time.time())), "py_callstack": ""}
        with contextlib.suppress(OSError):
            with open(f"{path}.new", "w") as file:
                json.dump({"message": {"message": f"{kind.__name__}: {error}", "extraInfo": details}}, file)
            os.replace(f"{path}.new", path)
