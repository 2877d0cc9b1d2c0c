"""Prints an uncaught exception as if Python had run the script itself."""

import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType

from oarlock import settings
from oarlock.errors import UNSUPPORTED_ADVICE, OarlockError, Site, UnsupportedModuleError, is_internal
from oarlock.legacy import python2
from oarlock.legacy.python2.choice import say

_TRANSLATING = (*python2.__path__, "<oarlock python2>", "<frozen importlib")
_SIGNS_OF_PYTHON2 = re.compile(
    r"name '(basestring|cmp|file|izip|long|raw_input|reduce|reload|unichr|unicode|xrange)'"
    r"|attribute '(has_key|iter(items|keys|values)|izip|maxint|next)'|'str' object has no attribute 'decode'"
    r"|module named '(ConfigParser|Queue|StringIO|__builtin__|cPickle|cStringIO|commands|urllib2)'"
    r"|'(dict_items|dict_keys|dict_values|filter|map|zip)'|for >>: 'builtin_function_or_method'"
)
_SIGNS_OF_AN_OLD_BUILD = re.compile(r"numpy\.core\.\w+ failed to import|numpy\.dtype size changed")


def report_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Leaves out the frames that started the script, and for oarlock's own errors those inside oarlock too."""
    frames = list(traceback.extract_tb(trace))
    starters = [position for position, frame in enumerate(frames) if "runpy" in frame.filename]
    frames = frames[starters[0] :] if starters else frames
    while frames and (is_internal(frames[0].filename) or "runpy" in frames[0].filename):
        frames.pop(0)
    frames = [frame for frame in frames if not frame.filename.startswith(_TRANSLATING)]

    error = _reworded(error, frames)
    if isinstance(error, OarlockError):
        own = [frame for frame in frames if not is_internal(frame.filename)]
        lines = ["Traceback (most recent call last):\n", *traceback.format_list(own)] if own else []
        sys.stderr.write("".join(lines) + f"{type(error).__name__}: {error}\n")
    else:
        described = traceback.TracebackException(kind, error, trace)
        described.stack = traceback.StackSummary.from_list(frames)
        sys.stderr.writelines(described.format())
        if settings.current().python is None and _looks_like_python2(error):
            say("this worked in Python 2. If the program was written for it, use `oarlock run --python2`.")
        if isinstance(error, (ImportError, ValueError)) and _SIGNS_OF_AN_OLD_BUILD.search(str(error)):
            say(_advice_on_old_build(frames))


def _advice_on_old_build(frames: list[traceback.FrameSummary]) -> str:
    """Names the package to upgrade. Toolkits pin versions, of OpenCV above all, that NumPy 2 cannot load."""
    from importlib.metadata import packages_distributions

    owners = packages_distributions()
    names = (name for frame in reversed(frames) for name in _packages_at(frame))
    found = next((sorted(set(owners[name])) for name in names if name in owners and name != "numpy"), None)
    remedy = f"Run `pip install --upgrade {' '.join(found)}`, whatever" if found else "Upgrade it, whatever"
    return f"this package was built for NumPy 1. {remedy} version another package asks for."


def _packages_at(frame: traceback.FrameSummary) -> Iterator[str]:
    """What the line imports, since a compiled module may have no frame, and then the package that holds the line."""
    if imported := re.match(r"(?:from|import) (\w+)", frame.line or ""):
        yield imported[1]
    file = Path(frame.filename).absolute()
    if roots := [root for root in map(os.path.abspath, sys.path) if Path(root) in file.parents]:
        yield file.relative_to(max(roots, key=len)).parts[0].removesuffix(".py")


def _looks_like_python2(error: BaseException) -> bool:
    """Whether the error suggests a Python 2 program whose syntax is also valid in Python 3."""
    kinds = (NameError, AttributeError, ImportError, TypeError)
    return isinstance(error, kinds) and _SIGNS_OF_PYTHON2.search(str(error)) is not None


def _reworded(error: BaseException, frames: list[traceback.FrameSummary]) -> BaseException:
    """Replaces Python's message for a failed `from paddle.fluid import name`, which names oarlock's files."""
    found = re.match(r"cannot import name '(\w+)' from 'oarlock\.(paddle[\w.]*)'", str(error))
    if not (isinstance(error, ImportError) and found and frames):
        return error
    site = Site(frames[-1].filename, frames[-1].lineno or 0)
    return UnsupportedModuleError(f"oarlock has no {found[2]}.{found[1]}", UNSUPPORTED_ADVICE, site=site)
