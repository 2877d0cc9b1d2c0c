"""Operators that users compiled for Paddle."""

from oarlock.errors import UnsupportedError


def load_op_library(lib_filename: str) -> None:
    """Raises: always, because such a library is linked against Paddle's C++."""
    raise UnsupportedError(
        f"oarlock cannot load '{lib_filename}', which is built for Paddle's C++ core",
        "Write the operator in Python instead, with fluid.layers.py_func.",
    )
