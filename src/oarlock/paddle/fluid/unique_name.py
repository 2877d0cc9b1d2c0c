from oarlock import settings as _settings
from oarlock.ir import unique_name as _names
from oarlock.ir.unique_name import UniqueNameGenerator, generate, guard

generate_with_ignorable_key = generate

# Only eager parameters would consult a checker, so it is just held for the caller to take back.
_checker: object = None


def switch(
    new_generator: _names.Generator | None = None, new_para_name_checker: object = None
) -> _names.Generator | tuple[_names.Generator, object]:
    """Starts counting afresh, or with the given generator, and returns what restores the previous count."""
    global _checker
    generator = _names.switch(new_generator)
    checker, _checker = _checker, new_para_name_checker
    return (generator, checker) if _settings.current().release.name_switch_returns_pair else generator


__all__ = ["UniqueNameGenerator", "generate", "generate_with_ignorable_key", "guard", "switch"]
