"""How the commands that read a user's files show names and errors."""

import contextlib
from collections.abc import Iterator

import click

from oarlock.errors import OarlockError


def printable(text: str) -> str:
    """Escapes control characters, so that names from a file cannot send commands to the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


@contextlib.contextmanager
def brief_errors() -> Iterator[None]:
    """Ends the command with the cause alone, and no traceback."""
    try:
        yield
    except OarlockError as error:
        raise click.ClickException(printable("\n  ".join(error.args))) from None
    except OSError as error:
        raise click.ClickException(printable(f"{error.filename}: {error.strerror}")) from None
