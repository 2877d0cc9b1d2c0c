"""The names through which a piece of code can reach Python's state."""

import ast
import dis
import functools
import linecache
import re
import types
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_NAMING = frozenset({*dis.hasname, *dis.hasfree, dis.opmap["LOAD_DEREF"]})  # Python 3.14 leaves that out of hasfree
_GLOBAL = frozenset({"DELETE_GLOBAL", "LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"})


class Mentions(NamedTuple):
    attributes: frozenset[str]
    globals: frozenset[str]
    imports: frozenset[str]
    whole: frozenset[str]  # what it may hand to compiled code, instead of just calling it or taking an attribute
    matches_classes: bool  # in a `match`, which reads attributes that the class names
    lines: dict[str, int]  # where each name is first assigned, or else first mentioned


@functools.lru_cache(maxsize=4096)
def mentions_of(code: types.CodeType, filename: str) -> Mentions:
    """Equal code objects may come from different files."""
    instructions = list(dis.get_instructions(code))
    named = [each for each in instructions if each.opcode in _NAMING]
    global_names = frozenset(each.argval for each in named if each.opname in _GLOBAL)
    imports = frozenset(each.argval for each in named if each.opname == "IMPORT_NAME")
    attributes = {each.argval for each in named if each.opcode in dis.hasname and each.opname not in _GLOBAL}
    attributes.update(name for text in _texts(code.co_consts) for name in names_in(text))
    starts = [start for start in dis.findlinestarts(code) if start[1]]
    lines = {}
    for each in sorted(named, key=lambda each: (each.opname.startswith("STORE"), -each.offset)):
        lines[each.argval] = max([(0, code.co_firstlineno), *(s for s in starts if s[0] <= each.offset)])[1]
    whole = _whole(frozenset(lines), filename, {line for _, line in starts})
    matches = any(each.opname == "MATCH_CLASS" for each in instructions)
    # A method such as __getitem__ runs without being named.
    return Mentions(frozenset({*attributes, code.co_name}), global_names, imports, whole, matches, lines)


def names_in(text: str) -> list[str]:
    """The attributes that `str.format` would read."""
    return [name for field in re.findall(r"\{[^{}:!]*", text) for name in re.findall(r"\.(\w+)", field)]


def _texts(constants: Iterable[Any]) -> Iterator[str]:
    for each in constants:
        yield from [each] if type(each) is str else _texts(each) if type(each) in (tuple, frozenset) else ()


def _whole(names: frozenset[str], filename: str, lines: set[int]) -> frozenset[str]:
    """With no source to say otherwise, all of them."""
    uses = _uses("".join(linecache.getlines(filename)))
    found = [use for line in lines for use in uses.get(line, ())]
    return names - {name for name, _ in found} | {name for name, is_whole in found if is_whole}


@functools.lru_cache(maxsize=64)
def _uses(source: str) -> dict[int, list[tuple[str, bool]]]:
    """For each line, the variables and attributes on it, and whether each is used whole."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return {}
    parts = {node.func for node in nodes if isinstance(node, ast.Call)}
    parts |= {node.value for node in nodes if isinstance(node, ast.Attribute) and not node.attr.startswith("__")}
    uses: dict[int, list[tuple[str, bool]]] = {}
    for node in nodes:
        if isinstance(node, (ast.Name, ast.Attribute)):
            name = node.id if isinstance(node, ast.Name) else node.attr
            uses.setdefault(node.end_lineno or node.lineno, []).append((name, node not in parts))
    return uses
