"""How tensors print."""

from oarlock.eager.printing import options as DEFAULT_PRINT_OPTIONS
from oarlock.errors import ArgumentTypeError

__all__ = ["set_printoptions"]


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """Changes the options that are given. A tensor of over `threshold` elements shows `edgeitems` at each end."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, int):
            raise ArgumentTypeError(f"{name} must be {'a bool' if name == 'sci_mode' else 'an int'}, but got {value!r}")
    vars(DEFAULT_PRINT_OPTIONS).update(given)
