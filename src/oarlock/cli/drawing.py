"""Draws a program's forward pass as SVG: a box for each operator, in rows by depth."""

import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from html import escape

from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import VarType

_WIDTH, _HEIGHT, _ACROSS, _DOWN, _MARGIN = 200, 44, 230, 76, 20
_LONGEST_LABEL = 32


@dataclass(eq=False)
class _Box:
    title: str
    detail: str
    tooltip: str
    parents: list["_Box"] = field(default_factory=list)
    row: int = 0
    column: int = 0


def draw(program: Program) -> str:
    boxes = _boxes(program.clone(for_test=True))
    _place(boxes)
    width = max((box.column for box in boxes), default=0) * _ACROSS + _WIDTH + 2 * _MARGIN
    height = max((box.row for box in boxes), default=0) * _DOWN + _HEIGHT + 2 * _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="sans-serif" text-anchor="middle">',
        '<rect width="100%" height="100%" fill="white"/>',
        *(_edge(parent, box) for box in boxes for parent in box.parents),
        *map(_box, boxes),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _boxes(program: Program) -> list[_Box]:
    """Weights get no boxes; each operator's tooltip lists its own."""
    block = program.global_block()
    boxes: list[_Box] = []
    makers: dict[str, _Box] = {}

    def spec(name: str) -> str:
        variable = block.vars.get(name)
        return str(variable.spec) if variable is not None and variable.type == VarType.LOD_TENSOR else ""

    for op in (op for op in block.ops if op.type != "feed"):
        for name in op.input_arg_names:
            if name not in makers and name in block.vars and not block.vars[name].persistable:
                makers[name] = _Box(name, spec(name), name)
                boxes.append(makers[name])
        shown = op.input("X")[0] if op.type == "fetch" and op.input("X") else _main_output(op)
        tooltip = "\n".join(f"{name} {spec(name)}" for name in op.input_arg_names + op.output_arg_names)
        box = _Box(
            op.type, spec(shown), tooltip, list(dict.fromkeys(filter(None, map(makers.get, op.input_arg_names))))
        )
        boxes.append(box)
        makers.update(
            (name, box) for name in op.output_arg_names if name not in block.vars or not block.vars[name].persistable
        )
    return boxes


def _main_output(op: Operator) -> str:
    return next(iter(op.output("Out") + op.output("Output") + op.output("Y") + op.output_arg_names), "")


def _place(boxes: list[_Box]) -> None:
    """Each box goes below its parents, in the first free column from theirs. Long edges keep their column clear."""
    children = defaultdict(list)
    for box in boxes:
        box.row = max((parent.row + 1 for parent in box.parents), default=0)
        for parent in box.parents:
            children[parent].append(box)
    for box in reversed(boxes):
        if not box.parents and children[box]:
            box.row = min(child.row for child in children[box]) - 1
    taken: set[tuple[int, int]] = set()
    for box in sorted(boxes, key=lambda box: (box.row, not box.parents)):
        box.column = min((parent.column for parent in box.parents), default=0)
        while (box.row, box.column) in taken:
            box.column += 1
        last = max((child.row for child in children[box]), default=box.row + 1)
        taken.update((row, box.column) for row in range(box.row, last))


def _corner(box: _Box) -> tuple[int, int]:
    return _MARGIN + box.column * _ACROSS, _MARGIN + box.row * _DOWN


def _edge(parent: _Box, child: _Box) -> str:
    (x1, y1), (x2, y2) = _corner(parent), _corner(child)
    x1, x2, y1, bend = x1 + _WIDTH // 2, x2 + _WIDTH // 2, y1 + _HEIGHT, y2 - (_DOWN - _HEIGHT)
    return f'<path d="M{x1} {y1}V{bend}C{x1} {y2} {x2} {bend} {x2} {y2}" fill="none" stroke="#667"/>'


def _box(box: _Box) -> str:
    (x, y), hue = _corner(box), zlib.crc32(box.title.encode()) % 360
    fill = f"hsl({hue},55%,90%)" if box.parents and box.title != "fetch" else "#eee"
    return (
        f"<g><title>{_clean(box.tooltip)}</title>"
        f'<rect x="{x}" y="{y}" width="{_WIDTH}" height="{_HEIGHT}" rx="6" fill="{fill}" stroke="#667"/>'
        f'<text x="{x + _WIDTH // 2}" y="{y + 18}" font-size="13">{_clean(box.title[:_LONGEST_LABEL])}</text>'
        f'<text x="{x + _WIDTH // 2}" y="{y + 35}" font-size="11">{_clean(box.detail[:_LONGEST_LABEL])}</text></g>'
    )


def _clean(text: str) -> str:
    return escape("".join(each for each in text if each.isprintable() or each == "\n"))
