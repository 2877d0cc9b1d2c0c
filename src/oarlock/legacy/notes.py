"""The paragraphs of the API's docstrings that start with "Differs:" or "Raises:"."""

import inspect
import re
from typing import NamedTuple


class Note(NamedTuple):
    kind: str  # Differs or Raises
    method: str  # empty if it is about the name itself
    text: str

    def __str__(self) -> str:
        return f"`{self.method}`: {self.text}" if self.method else self.text


def notes_of(value: object) -> list[Note]:
    """The notes in the docstring of a function or class, and in those of the class's own methods."""
    documented = [("", value)]
    if inspect.isclass(value) and str(value.__module__).startswith("oarlock."):
        documented += [(name, each) for name, each in vars(value).items() if callable(each)]
    return [
        Note(found[1], method, " ".join(found[2].split()))
        for method, each in documented
        for paragraph in inspect.cleandoc(each.__doc__ or "").split("\n\n")
        if (found := re.fullmatch(r"(Differs|Raises): (.*)", paragraph, re.DOTALL))
    ]
