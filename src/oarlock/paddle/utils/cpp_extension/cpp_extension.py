"""Building operators in C++. The names import, as toolkits need, and raise when they are used."""

from typing import NoReturn

from oarlock.paddle.utils.cpp_extension.extension_utils import refuse

__all__ = ["BuildExtension", "CUDAExtension", "CppExtension", "load", "setup"]

CUDA_HOME = None


def load(*args: object, **kwargs: object) -> NoReturn:
    """Raises: always, because such an operator is compiled against Paddle's C++."""
    refuse()


setup = CppExtension = CUDAExtension = load


class BuildExtension:
    """Raises: when it is instantiated, because such an operator is compiled against Paddle's C++."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        refuse()

    with_options = staticmethod(load)
