"""Generated names, and the rule that no two eager parameters share one."""

import contextlib
from collections.abc import Callable, Iterator

from oarlock import settings as _settings
from oarlock.errors import ArgumentError
from oarlock.ir import unique_name as _names
from oarlock.ir.unique_name import UniqueNameGenerator, generate

__all__ = ["UniqueNameGenerator", "generate", "generate_with_ignorable_key", "guard", "switch"]

generate_with_ignorable_key = generate


class DygraphParameterNameChecker:
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def __call__(self, name: str) -> bool:
        """Records the name, and returns whether it was already recorded."""
        seen = name in self._seen
        self._seen.add(name)
        return seen


NameChecker = Callable[[str], bool]
dygraph_parameter_name_checker: NameChecker = DygraphParameterNameChecker()


def claim_for_parameter(name: str) -> None:
    if dygraph_parameter_name_checker(name) and not _settings.current().release.scoped_names:
        advice = "In dygraph mode, share the parameter or its layer instead of the name."
        raise ArgumentError(f"there is already a parameter called '{name}'", advice)


def _switch_checker(checker: NameChecker | None) -> NameChecker:
    global dygraph_parameter_name_checker
    previous, dygraph_parameter_name_checker = dygraph_parameter_name_checker, checker or DygraphParameterNameChecker()
    return previous


def switch(
    new_generator: _names.Generator | None = None, new_para_name_checker: NameChecker | None = None
) -> _names.Generator | tuple[_names.Generator, NameChecker]:
    """Starts counting afresh, or with the given generator, and returns what restores the previous count."""
    generator, checker = _names.switch(new_generator), _switch_checker(new_para_name_checker)
    return (generator, checker) if _settings.current().release.name_switch_returns_pair else generator


@contextlib.contextmanager
def guard(new_generator: _names.Generator | str | bytes | None = None) -> Iterator[None]:
    """Counts afresh inside the block. A string becomes the prefix of every name."""
    previous = _switch_checker(None)
    try:
        with _names.guard(new_generator):
            yield
    finally:
        _switch_checker(previous)
