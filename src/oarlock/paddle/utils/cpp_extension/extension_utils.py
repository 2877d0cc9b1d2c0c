"""Loading operators that were built in C++."""

import os
from typing import NoReturn

from oarlock.errors import UnsupportedError

__all__ = ["get_build_directory", "load_op_meta_info_and_register_op", "parse_op_info"]


def refuse(*args: object, **kwargs: object) -> NoReturn:
    """Raises: always, because such an operator is compiled against Paddle's C++."""
    raise UnsupportedError(
        "oarlock cannot build or load a C++ extension, which needs Paddle's C++ core",
        "Write the operator in Python instead, with paddle.autograd.PyLayer or paddle.static.py_func.",
    )


load_op_meta_info_and_register_op = parse_op_info = _import_module_from_library = _jit_compile = refuse


def get_build_directory(verbose: bool = False) -> str:
    return os.environ.get("PADDLE_EXTENSION_DIR") or os.path.expanduser("~/.cache/paddle_extensions")
