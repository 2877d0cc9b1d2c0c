"""Spells Python 2's numbers and strings as Python 3's."""

import re
import unicodedata

_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|N\{[^}]+\}|.)", re.DOTALL)
_LETTERS = {"\n": "", **dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v"))}


def number(literal: str) -> str:
    literal = literal.rstrip("lL")
    return f"0o{literal}" if literal.isdigit() and literal[0] == "0" else literal


def string(literal: str, encoding: str, unicode_literals: bool) -> str:
    """A byte string becomes the text that `runtime.strings` has for its bytes. It keeps its number of lines."""
    quoted = literal.lstrip("uUbBrR")
    prefix = literal[: -len(quoted)].lower()
    is_unicode = "u" in prefix or (unicode_literals and "b" not in prefix)
    quotes = 3 if quoted[:3] in ("'''", '"""') else 1
    value = _ESCAPE.sub(lambda escape: _unescaped(escape[1], is_unicode, "r" in prefix), quoted[quotes:-quotes])
    if not is_unicode:
        value = value.encode(encoding, "surrogateescape").decode("utf-8", "surrogateescape")
    spelled = ascii(value)
    return ("u" if prefix else "") + spelled[:-1] + "\\\n" * literal.count("\n") + spelled[-1] + " "


def _unescaped(escape: str, is_unicode: bool, is_raw: bool) -> str:
    first = escape[0]
    if is_unicode and first in "uU":  # even in a raw string
        return chr(int(escape[1:], 16))
    if is_raw:
        return "\\" + escape
    if is_unicode and first == "N":
        return unicodedata.lookup(escape[2:-1])
    if first in "x01234567":
        code = int(escape[1:], 16) if first == "x" else int(escape, 8)
        return chr(code) if is_unicode else bytes([code % 256]).decode("ascii", "surrogateescape")
    return _LETTERS.get(escape, "\\" + escape)
