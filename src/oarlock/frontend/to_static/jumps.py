"""Replaces `break`, `continue` and `return` with flags, since nothing can jump out of a program's block."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from oarlock.frontend.to_static.syntax import FUNCTIONS, RUNTIME, contains, from_template, in_scope

RESULT, _RETURNED = f"{RUNTIME}_result", f"{RUNTIME}_returned"
_LOOPS = (ast.For, ast.While)
_TRIES: tuple[type[ast.Try], ...] = (ast.Try, getattr(ast, "TryStar", ast.Try))  # the second is new in Python 3.11


class _Loop(NamedTuple):
    skip: str  # the flag that skips the rest of this iteration
    stop: str


class Jumps:
    """Removes the jumps from one function. Afterwards `stops` maps each loop that can end early to its flag."""

    def __init__(self, serial: Iterator[int]) -> None:
        self._serial = serial
        self.stops: dict[ast.AST, str] = {}

    def removed(self, body: list[ast.stmt]) -> list[ast.stmt]:
        if not contains(body[:-1] if isinstance(body[-1], ast.Return) else body, ast.Return):
            *rest, last = body
            return [*self._block(rest, ()), last] if isinstance(last, ast.Return) else self._block(body, ())
        ending = from_template("return", body[-1]) if _can_end(body) else []
        start, end = from_template(f"{_RETURNED} = False", body[0]), from_template(f"return {RESULT}", body[-1])
        return [*start, *self._block([*body, *ending], ()), *end]

    def _block(self, statements: list[ast.stmt], loops: Sequence[_Loop]) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        for position, statement in enumerate(statements):
            if isinstance(statement, (ast.Return, ast.Break, ast.Continue)):
                return done + _flagged(statement, loops)
            may_jump = _jumps([statement], ast.Break, ast.Continue) or contains([statement], ast.Return)
            done += self._statement(statement, loops)
            if may_jump:
                return done + _unless(_skip(loops), self._block(statements[position + 1 :], loops))
        return done

    def _statement(self, node: ast.stmt, loops: Sequence[_Loop]) -> list[ast.stmt]:
        if isinstance(node, _LOOPS):
            return self._loop(node, loops)
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for field in ("body", "orelse", "finalbody"):
                    if hasattr(part, field):
                        setattr(part, field, self._block(getattr(part, field), loops))
            if isinstance(node, _TRIES) and _sets(node.body, _skip(loops)):
                node.orelse = _unless(_skip(loops), node.orelse)
        return [node]

    def _loop(self, node: ast.For | ast.While, loops: Sequence[_Loop]) -> list[ast.stmt]:
        number = next(self._serial)
        own = _Loop(f"{RUNTIME}_skip_{number}", f"{RUNTIME}_stop_{number}")
        node.body, after, node.orelse = self._block(node.body, [*loops, own]), self._block(node.orelse, loops), []
        if _sets(node.body, own.skip):
            node.body[:0] = from_template(f"{own.skip} = False", node)
        if not _sets(node.body, own.stop):
            return [node, *after]
        self.stops[node] = own.stop
        return [*from_template(f"{own.stop} = False", node), node, *_unless(own.stop, after)]


def can_remove(body: list[ast.stmt]) -> bool:
    """Whether the jumps can become flags. They cannot in a generator, or if one leaves a `finally` block.

    A generator's statements must stay in one function, and a jump out of `finally` also discards the exception.
    """
    finals = [getattr(node, "finalbody", []) for node in in_scope(body)]
    awkward = any(contains(each, ast.Return) or _jumps(each, ast.Break, ast.Continue) for each in finals)
    return not (awkward or contains(body, ast.Yield, ast.YieldFrom))


def _skip(loops: Sequence[_Loop]) -> str:
    return loops[-1].skip if loops else _RETURNED


def _flagged(jump: ast.Return | ast.Break | ast.Continue, loops: Sequence[_Loop]) -> list[ast.stmt]:
    if isinstance(jump, ast.Return):
        flags = " = ".join([_RETURNED, *(flag for loop in loops for flag in loop)])
        return from_template(f"{RESULT} = VALUE; {flags} = True", jump, VALUE=jump.value or _none(jump))
    return from_template(" = ".join([*(loops[-1] if isinstance(jump, ast.Break) else loops[-1][:1]), "True"]), jump)


def _none(at: ast.AST) -> ast.AST:
    return ast.copy_location(ast.Constant(None), at)


def _unless(flag: str, rest: list[ast.stmt]) -> list[ast.stmt]:
    """Wraps `rest` in `if not flag`. Both arms assign the flag its known value, so that it is a Python bool there."""
    template = f"if {flag}:\n {flag} = True\nelse:\n {flag} = False\n REST"
    return rest and from_template(template, rest[0], REST=rest)


def _sets(nodes: list[ast.stmt], flag: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == flag for node in in_scope(nodes))


def _jumps(nodes: Iterable[ast.AST], *kinds: type) -> bool:
    """Whether the nodes contain a `break` or `continue`, of these kinds, that belongs to an enclosing loop."""
    return any(
        isinstance(node, kinds)
        or _jumps(node.orelse if isinstance(node, _LOOPS) else ast.iter_child_nodes(node), *kinds)
        for node in nodes
    )


def _can_end(statements: list[ast.stmt]) -> bool:
    """Whether control may fall off the end of the statements."""
    match statements[-1:]:
        case [ast.Return() | ast.Raise()]:
            return False
        case [ast.If(body=body, orelse=orelse)]:
            return _can_end(body) or _can_end(orelse)
        case [ast.While(test=ast.Constant(value=value), body=body)] if value:
            return _jumps(body, ast.Break)
    return True
