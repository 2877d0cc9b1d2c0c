"""Small aids to a training script. The modules that are not imported here load at first use."""

import typing as _typing

from oarlock.paddle.fluid.framework import require_version
from oarlock.paddle.fluid.install_check import run_check
from oarlock.paddle.utils import plot, unique_name
from oarlock.paddle.utils.deprecated import deprecated
from oarlock.paddle.utils.layers_utils import *
from oarlock.paddle.utils.lazy_import import try_import
from oarlock.paddle.utils.plot import Ploter

if _typing.TYPE_CHECKING:
    from oarlock.paddle.utils import cpp_extension, dlpack, download, profiler

__all__ = ["Ploter", "deprecated", "require_version", "run_check", "try_import"]
