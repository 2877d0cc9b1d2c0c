"""Reading what a command prints."""

import gzip
import io
import subprocess
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from oarlock.errors import ArgumentError, RunError
from oarlock.ir.aliases import Reader


class PipeReader:
    """Reads a command's output. The command is split at spaces and run without a shell.

    Differs: It raises if the command fails, and gives a last line that has no line break.
    """

    def __init__(self, command: str, bufsize: int = 8192, file_type: str = "plain") -> None:
        if file_type not in ("plain", "gzip"):
            raise ArgumentError(f"file_type must be 'plain' or 'gzip', but got {file_type!r}")
        self.command, self.bufsize, self.file_type = command, bufsize, file_type

    def get_line(self, cut_lines: bool = True, line_break: str = "\n") -> Iterator[str]:
        with subprocess.Popen(self.command.split(" "), stdout=subprocess.PIPE) as process:
            data: Any = gzip.GzipFile(fileobj=process.stdout) if self.file_type == "gzip" else process.stdout
            with io.TextIOWrapper(data, "utf-8", "surrogateescape", newline="") as text:
                rest = ""
                while chunk := text.read(self.bufsize):
                    *lines, rest = (rest + chunk).split(line_break) if cut_lines else (chunk, "")
                    yield from lines
        if process.returncode:
            raise RunError(f"`{self.command}` ended with status {process.returncode}")
        if rest:
            yield rest


def pipe_reader(
    left_cmd: str,
    parser: Callable[[Any], Iterable[object]],
    bufsize: int = 8192,
    file_type: str = "plain",
    cut_lines: bool = True,
    line_break: str = "\n",
) -> Reader[object]:
    """Makes a reader from a command's output.

    `parser` yields the samples in a list of lines, or in a chunk of text if `cut_lines` is false.
    """
    pipe = PipeReader(left_cmd, bufsize, file_type)
    return lambda: (
        each for text in pipe.get_line(cut_lines, line_break) for each in parser([text] if cut_lines else text)
    )
