"""Splits Python 2 source into logical lines of tokens, with each pair of brackets as one token."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""
    (?P<space> (?: [ \t\f]+ | \\\n | \#[^\n]* )* )
    (?: (?P<string> (?i:[ub]?r?) (?: '''(?:[^\\]|\\.)*?''' | \"\"\"(?:[^\\]|\\.)*?\"\"\"
                                   | '(?!'')(?:[^\\'\n]|\\.)*' | "(?!"")(?:[^\\"\n]|\\.)*" ) )
      | (?P<name> [A-Za-z_]\w* )
      | (?P<number> (?i: 0x[\da-f]+l? | 0[ob]\d+l? | \d+l | (?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?j? ) )
      | (?P<newline> \n )
      | (?P<operator> <> | (?:\*\*|//|>>|<<|[-+*/%&|^<>=!])=? | [~@.,:;()\[\]{}`] )
      | (?P<end> \Z )
      | (?P<stray> . ) )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "`": "`"}
_BEFORE_AN_OPERAND = frozenset({"and", "else", "if", "in", "is", "not", "or"})


@dataclass(slots=True)
class Token:
    kind: str
    text: str
    line: int = 0
    space: str = ""  # the whitespace before it, without comments
    inside: list["Token"] = field(default_factory=list)  # of brackets; the closing one is last

    def __str__(self) -> str:
        return self.space + self.text + (joined(self.inside) if self.inside else "")


def joined(tokens: Iterable[Token]) -> str:
    return "".join(map(str, tokens))


def invalid(message: str, line: int) -> SyntaxError:
    return SyntaxError(message, (None, line, None, None))


def logical_lines(source: str) -> Iterator[list[Token]]:
    """Splits a source into logical lines, each ending with its newline token."""
    line, carried = 1, ""
    nest = [Token("line", "")]
    for match in _TOKEN.finditer(source + "\n"):
        kind = match.lastgroup or ""
        space, text = match["space"].partition("#")[0], match[kind]
        line += space.count("\n")
        token, carried, around = Token(kind, text, line, carried + space), "", nest[-1]
        line += text.count("\n")
        if kind == "stray":
            raise invalid("unterminated string" if text in "'\"" else f"invalid character {text!a}", line)
        if kind == "end":
            if len(nest) > 1:
                raise invalid(f"'{around.text}' was never closed", around.line)
            return
        if kind == "newline" and len(nest) > 1:
            carried = str(token)
            continue
        closes = text == _CLOSERS.get(around.text) and (text != "`" or _ends_with_operand(around.inside))
        around.inside.append(token)
        if kind == "newline":
            yield around.inside
            around.inside = []
        elif closes:
            nest.pop()
        elif text in _CLOSERS:
            token.kind = "brackets"
            nest.append(token)
        elif text in _CLOSERS.values():
            raise invalid(f"unmatched '{text}'", line)


def _ends_with_operand(tokens: list[Token]) -> bool:
    return bool(tokens) and tokens[-1].kind != "operator" and tokens[-1].text not in _BEFORE_AN_OPERAND


def positions(tokens: list[Token], *texts: str) -> list[int]:
    """The positions of these tokens, except among a lambda's parameters or as its colon."""
    found, lambdas = [], 0
    for position, token in enumerate(tokens):
        if token.text == "lambda":
            lambdas += 1
        elif lambdas:
            lambdas -= token.text == ":"
        elif token.text in texts:
            found.append(position)
    return found
