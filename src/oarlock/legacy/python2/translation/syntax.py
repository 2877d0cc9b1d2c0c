"""Rewrites Python 2's syntax, line for line, as text that Python 3 parses. Mistakes are left for that parser."""

from collections.abc import Collection

from oarlock.legacy.python2.translation import literals
from oarlock.legacy.python2.translation.tokens import Token, invalid, joined, logical_lines, positions

_HEADERS = frozenset({"class", "def", "elif", "else", "except", "finally", "for", "if", "try", "while", "with"})
# Python folds a full-width letter into the plain one only after it has looked for keywords.
_RESPELLED = {"<>": "!=", "async": "\uff41sync", "await": "\uff41wait", "nonlocal": "\uff4eonlocal"}


class Rewriter:
    def __init__(self, encoding: str, futures: Collection[str]) -> None:
        self._encoding = encoding
        self.futures = set(futures)
        self.tuple_parameters: dict[str, str] = {}  # the name that took the place of each, and its own text

    def rewrite(self, source: str) -> str:
        return "".join(map(self._line, logical_lines(source)))

    def _line(self, tokens: list[Token]) -> str:
        tokens[0].space = tokens[0].space.rpartition("\f")[2].expandtabs(8)
        ends = [*positions(tokens, ";"), len(tokens) - 1]
        if tokens[0].text in _HEADERS:
            ends = sorted(ends + positions(tokens, ":")[:1])
        starts = [0, *(end + 1 for end in ends)]
        return "".join(self._statement(tokens[start:end]) + str(tokens[end]) for start, end in zip(starts, ends))

    def _statement(self, tokens: list[Token]) -> str:
        if not tokens:
            return ""
        first, *rest = tokens
        if first.text == "from" and rest and rest[0].text == "__future__":
            self.futures.update(each.text for token in rest[2:] for each in token.inside or [token])
        if first.text == "def" and rest:
            self._name_tuples(rest[-1].inside)
        self._expressions(tokens)
        if first.text == "print" and "print_function" not in self.futures:
            ends_line = not rest or rest[-1].text != ","
            arguments = joined(rest[1:]) if rest and rest[0].text == ">>" else "None, " + joined(rest)
            return f"{first.space}__py2_print__({ends_line}, {arguments})"
        if first.text == "exec":
            for position in positions(rest, "in")[:1]:
                rest[position].text = ","
            return f"{first.space}__py2_exec__({joined(rest)})"
        if first.text == "raise" and len(positions(rest, ",")) in (1, 2):
            return f"{first} __py2_raised__({joined(rest)})"
        if first.text == "except" and len(marks := positions(rest, ",", "as")) == 1:
            rest[marks[0]].text = ","
            return f"{first} __py2_caught__({joined(rest)})"
        return joined(tokens)

    def _expressions(self, tokens: list[Token]) -> None:
        for position, token in enumerate(tokens):
            if token.kind == "brackets":
                self._brackets(token)
            elif token.kind == "number":
                token.text = literals.number(token.text) + " "
            elif token.kind == "string":
                token.text = self._string(token)
            elif token.text == "lambda":
                rest = tokens[position + 1 :]
                self._name_tuples(rest[: min(positions(rest, ":"), default=0)])
            else:
                token.text = _RESPELLED.get(token.text, token.text)

    def _string(self, token: Token) -> str:
        try:
            return literals.string(token.text, self._encoding, "unicode_literals" in self.futures)
        except (ValueError, KeyError, OverflowError):
            raise invalid("invalid escape in a string", token.line) from None

    def _brackets(self, brackets: Token) -> None:
        inside = brackets.inside
        self._expressions(inside)
        if brackets.text == "`":
            brackets.text, inside[-1].text = "(__py2_repr__((", ")))"
        elif loops := positions(inside, "for"):
            if brackets.text == "[":
                _bracket_iterables(inside, loops)
            elif inside[-2].text == ",":  # f(x for x in y,)
                inside[-2].text = ""

    def _name_tuples(self, parameters: list[Token]) -> None:
        for position in [-1, *positions(parameters, ",")]:
            for token in parameters[position + 1 : position + 2]:
                if token.text == "(":
                    self._expressions(token.inside)
                    name, pattern = f"__tuple_{len(self.tuple_parameters)}__", "(" + joined(token.inside)
                    self.tuple_parameters[name] = pattern
                    token.kind, token.text, token.inside = "name", " " + name + "\\\n" * pattern.count("\n"), []


def _bracket_iterables(tokens: list[Token], loops: list[int]) -> None:
    """Puts brackets around a bare tuple that a comprehension iterates over, as in `[x for x in 1, 2]`."""
    clauses = [*positions(tokens, "for", "if"), len(tokens) - 1]
    for loop in loops:
        end = next(position for position in clauses if position > loop)
        for start in [position for position in positions(tokens, "in") if loop < position < end][:1]:
            if positions(tokens[start:end], ","):
                tokens[start].text, tokens[end].space = "in (", ")" + tokens[end].space
