"""Parses one Python file, and records what it uses and needs."""

import ast
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from oarlock.legacy.python2.translation import parse
from oarlock.legacy.release.choice import ProgramAnalysis
from oarlock.legacy.release.program import LARGEST
from oarlock.legacy.scan import api
from oarlock.legacy.uses import Use, Uses

_OF_V1 = re.compile(r"paddle\.(trainer|trainer_config_helpers)\b")
_OF_V2 = re.compile(r"paddle\.v2\.(?!fluid|dataset|reader|batch|image|plot)")
_PREFERS_GPU = re.compile(rb"use_?(gpu|cuda)\b[^)]{0,80}?\bTrue", re.IGNORECASE)


class Unreadable(Exception):
    pass


@dataclass(eq=False)
class SourceFile:
    path: Path
    generation: str | None  # None if it does not name Paddle
    findings: list[tuple[api.Verdict, Use]]
    imports: set[tuple[int, str]]
    needs: dict[str, int]
    extends_path: bool  # it changes `sys.path`
    python2_line: int | None  # the first that shows it
    parses_in_python3: bool
    gpu_lines: dict[int, bool]
    prefers_gpu: bool  # it has a switch for the GPU that is on
    has_main: bool
    does_work: bool  # at its top level


def read_source(path: Path) -> SourceFile:
    try:
        with path.open("rb") as file:
            source = file.read(LARGEST + 1)
        if len(source) > LARGEST:
            raise Unreadable(f"larger than {LARGEST // 10**6} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree, python2_line = _tree(source, path)
            uses = Uses(tree, api.starred)
            generation = _generation({use.name for use in uses.found}, source, path)
    except OSError as error:
        raise Unreadable(error.strerror) from None
    except (RecursionError, MemoryError):
        raise Unreadable("nested too deeply") from None
    return SourceFile(
        path,
        generation,
        [(verdict, use) for use in uses.found for verdict in api.verdicts(use.name, use.is_module, uses.attributes)],
        uses.imports,
        uses.needs,
        b"sys.path" in source,
        python2_line or min(uses.python2_lines, default=None),
        python2_line is None,
        uses.gpu_lines,
        _PREFERS_GPU.search(source) is not None,
        any(isinstance(each, ast.If) and "__main__" in ast.dump(each.test) for each in tree.body),
        any(map(_is_work, tree.body)),
    )


def _tree(source: bytes, path: Path) -> tuple[ast.Module, int | None]:
    """The syntax tree and, for a Python 2 file, the first line that Python 3 refuses."""
    if b"\0" in source:
        is_wide = source.startswith((b"\xff\xfe", b"\xfe\xff"))
        raise Unreadable("UTF-16, which Python does not run; save it as UTF-8" if is_wide else "not text")
    try:
        return ast.parse(source), None
    except (SyntaxError, ValueError) as error:
        refusal = error if isinstance(error, SyntaxError) else SyntaxError(str(error))
    try:
        return parse(source, str(path)), refusal.lineno or 1  # type: ignore[return-value]
    except (SyntaxError, ValueError) as error:
        # The Python that got further is the likelier one.
        if isinstance(error, SyntaxError) and (error.lineno or 0) > (refusal.lineno or 0):
            refusal = error
        raise Unreadable(f"neither Python 3 nor 2: line {refusal.lineno or 1}: {refusal.msg}") from None


def _generation(names: set[str], source: bytes, path: Path) -> str | None:
    if any(map(_OF_V2.match, names)) or (names and all(name.startswith("paddle.v2") for name in names)):
        return "v2"
    if any(map(_OF_V1.match, names)):  # after v2, whose programs borrow a few of these
        return "v1"
    if not names:
        return None
    alone = ProgramAnalysis({path: source}, path.parent, read=lambda _: b"").choice()
    return alone.release if alone else "1.8"


def _is_work(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return not re.match(r"(sys|os|logging|logger|warnings|matplotlib)\.|reload\(", ast.unparse(statement.value))
    return isinstance(statement, (ast.For, ast.While, ast.With))
