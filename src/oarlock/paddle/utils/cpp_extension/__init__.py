"""Custom operators in C++, which oarlock cannot run."""

from oarlock.paddle.utils.cpp_extension.cpp_extension import *
from oarlock.paddle.utils.cpp_extension.extension_utils import *
