"""Generated names, such as `fc_0.w_0`. Saved weights are found by them, so they follow Paddle's to the letter."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator

Generator = Callable[[str], str]


class UniqueNameGenerator:
    """Counts the uses of each key: `fc` gives `fc_0`, then `fc_1`."""

    def __init__(self, prefix: str | None = None) -> None:
        self.prefix = prefix or ""
        self.ids: defaultdict[str, int] = defaultdict(int)

    def __call__(self, key: str) -> str:
        self.ids[key] += 1
        return f"{self.prefix}{key}_{self.ids[key] - 1}"


_generator: Generator = UniqueNameGenerator()


def generate(key: str) -> str:
    return _generator(key)


def current() -> Generator:
    return _generator


def switch(new_generator: Generator | None = None) -> Generator:
    """Starts counting afresh, or with the given generator, and returns the one that was in use."""
    global _generator
    previous, _generator = _generator, new_generator or UniqueNameGenerator()
    return previous


@contextlib.contextmanager
def guard(new_generator: Generator | str | bytes | None = None) -> Iterator[None]:
    """Counts afresh inside the block. A string becomes the prefix of every name."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    previous = switch(UniqueNameGenerator(new_generator) if isinstance(new_generator, str) else new_generator)
    try:
        yield
    finally:
        switch(previous)
