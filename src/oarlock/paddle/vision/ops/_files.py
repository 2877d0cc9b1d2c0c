"""Reading a picture inside a program."""

import os

from oarlock.frontend.layers.common import apply
from oarlock.ir.aliases import PathLike
from oarlock.ir.variable import Variable

__all__ = ["decode_jpeg", "read_file"]


def read_file(filename: PathLike, name: str | None = None) -> Variable:
    """Returns a file's bytes as a uint8 vector."""
    return apply("read_file", {}, {"filename": os.fspath(filename)}, name)


def decode_jpeg(x: Variable, mode: str = "unchanged", name: str | None = None) -> Variable:
    """Decodes a JPEG file's bytes to uint8 [channels, height, width]. `mode` may also be "gray" or "rgb".

    Differs: It runs on the CPU, where Paddle needs a GPU.
    """
    return apply("decode_jpeg", {"X": x}, {"mode": mode}, name)
