"""Creating parameters whose values come later."""

import contextlib
from collections.abc import Iterator

from oarlock.frontend.mode import current_tracer

__all__ = ["LazyGuard"]


@contextlib.contextmanager
def LazyGuard() -> Iterator[None]:
    """A parameter that is made inside the block takes no memory until its `initialize` or `set_value` is called."""
    block = current_tracer("LazyGuard").program.global_block()
    before, block.defers_initializers = block.defers_initializers, True
    try:
        yield
    finally:
        block.defers_initializers = before
