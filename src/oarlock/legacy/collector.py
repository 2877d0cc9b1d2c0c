"""Pauses the garbage collector while many objects are made that will stay, such as modules and syntax trees."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This pair moves them to the oldest generation unseen. Otherwise the next collections would walk them all.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()
