"""Programs and their parts, under the names that `paddle.fluid.framework` gave them."""

import re

from oarlock import settings
from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.frontend.mode import dygraph_guard, dygraph_tracer, in_dygraph_mode
from oarlock.frontend.places import Place, cpu_places, cuda_pinned_places, cuda_places, device_guard
from oarlock.ir.block import Block
from oarlock.ir.defaults import (
    default_main_program,
    default_startup_program,
    program_guard,
    switch_main_program,
    switch_startup_program,
)
from oarlock.ir.name_scope import name_scope
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.schema import GRAD
from oarlock.ir.types import as_dtype as convert_np_dtype_to_dtype_
from oarlock.ir.variable import Parameter, Variable
from oarlock.paddle.fluid import unique_name
from oarlock.paddle.fluid.core import is_compiled_with_cuda

__all__ = [
    "Block",
    "Operator",
    "Parameter",
    "Program",
    "Variable",
    "convert_np_dtype_to_dtype_",
    "cpu_places",
    "cuda_pinned_places",
    "cuda_places",
    "default_main_program",
    "default_startup_program",
    "device_guard",
    "grad_var_name",
    "in_dygraph_mode",
    "is_compiled_with_cuda",
    "name_scope",
    "program_guard",
    "require_version",
    "switch_main_program",
    "switch_startup_program",
    "unique_name",
]


_dygraph_tracer, _dygraph_guard = dygraph_tracer, dygraph_guard


def _current_expected_place() -> Place | None:
    """The place of dygraph mode, or None outside it."""
    return getattr(dygraph_tracer(), "_expected_place", None)


class IrGraph:
    """Exists so that libraries can import it.

    Raises: always, because oarlock has no graph for Paddle's passes to edit.
    """

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise UnsupportedError(
            "oarlock has no IrGraph", "Edit the Program itself, or use oarlock.quantization for int8."
        )


def grad_var_name(var_name: str) -> str:
    return var_name + GRAD


def _get_var(name: str, program: Program | None = None) -> Variable:
    return (program or default_main_program()).global_block().var(name)


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raises unless the release being emulated lies between the two."""

    def parts(version: str) -> list[int]:
        if not (isinstance(version, str) and re.fullmatch(r"\d+(\.\d+){0,3}", version)):
            raise ArgumentError(f"a version looks like '1.5.2', but got {version!r}")
        return [*map(int, version.split(".")), 0, 0, 0][:4]

    emulated = settings.current().release.version
    if not parts(min_version) <= parts(emulated) <= parts(max_version or emulated):
        wanted = f"{min_version} to {max_version}" if max_version else f"{min_version} or later"
        raise UnsupportedError(
            f"the program asks for Paddle {wanted}, but oarlock is running as {emulated}",
            f"Choose among {', '.join(settings.RELEASES)} with `oarlock run --as RELEASE`.",
        )
