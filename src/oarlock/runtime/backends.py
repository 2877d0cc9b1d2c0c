"""The registry of back ends. A back end may compile the function that is generated for a program."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError

if TYPE_CHECKING:
    from oarlock.ir.program import Program

ENTRY_POINTS = "oarlock.backends"

Function = Callable[..., list[Any]]
Compiler = Callable[[Function], Function]


class Backend(NamedTuple):
    name: str
    compile: Compiler
    optimize: bool  # whether the tuned passes run first


def _as_it_is(function: Function) -> Function:
    return function


def _inductor(function: Function) -> Function:
    from oarlock.runtime.inductor import compile_with_inductor

    return compile_with_inductor(function)


_BUILT_IN = {
    "default": Backend("default", _as_it_is, optimize=True),
    "plain": Backend("plain", _as_it_is, optimize=False),
    "inductor": Backend("inductor", _inductor, optimize=True),
}
_backends = dict(_BUILT_IN)
_configured, _may_optimize = "default", True


def register_backend(name: str, compiler: Compiler, *, optimize: bool = True) -> None:
    """Makes `compiler` the back end called `name`, in place of any that was registered under it before.

    `compiler(function)` is called once for each generated function, and returns one that takes the same positional
    arguments and has the same results and effects. With `optimize=False` it gets the operators as they were written.
    """
    if not isinstance(name, str) or not name:
        raise ArgumentTypeError(f"a back end's name must be a string that is not empty, but got {name!r}")
    if name in _BUILT_IN:
        raise ArgumentError(f"the back end '{name}' is built in and cannot be replaced")
    if not callable(compiler):
        raise ArgumentTypeError(f"the back end '{name}' must be callable, but is {type(compiler).__name__}")

    def checked(function: Function) -> Function:
        if not callable(compiled := compiler(function)):
            raise ArgumentTypeError(f"the back end '{name}' must return a function, but gave {type(compiled).__name__}")
        return compiled

    _backends[name] = Backend(name, checked, bool(optimize))


def list_backends() -> list[str]:
    """The names of the built-in, registered and installed back ends. None of them is loaded."""
    return sorted({*_backends, *_installed().names})


def find_backend(name: str | None = None) -> Backend:
    """Returns a back end, by default the configured one. `configure(optimize=False)` applies to them all."""
    name = _configured if name is None else name
    if not isinstance(name, str):
        raise ArgumentTypeError(f"a back end is chosen by its name, but got {type(name).__name__}")
    backend = _backends.get(name) or _load(name)
    return backend if _may_optimize else backend._replace(optimize=False)


def use_backend(program: "Program", name: str | None) -> None:
    """Runs this program, and clones made from now on, on a back end. None returns it to the configured one."""
    program.backend = None if name is None else find_backend(name).name


def switch_configured(name: str, optimize: bool) -> None:
    global _configured, _may_optimize
    _configured, _may_optimize = name, optimize


def _installed() -> Any:
    from importlib import metadata  # which is slow to import

    return metadata.entry_points(group=ENTRY_POINTS)


def _load(name: str) -> Backend:
    installed = _installed()
    if name not in installed.names:
        raise ArgumentError(f"the back end must be one of {', '.join(list_backends())}, but got {name!r}")
    try:
        compiler = installed[name].load()
    except Exception as error:
        raise ArgumentError(f"the back end '{name}' cannot be loaded from {installed[name].value}: {error}") from error
    if name not in _backends:  # its module may have registered it, with options
        register_backend(name, compiler)
    return _backends[name]
