"""Applying an operator that picks or reorders rows to everything that a Signal holds."""

from collections.abc import Callable, Iterator

from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._signal import Signal, summed_by_row


def parts_of(x: Signal) -> list[Variable]:
    """Each has its own LoD."""
    if x.sparse:
        own = [each for each in (x.sparse.columns, x.sparse.values) if each is not None]
    else:
        own = [x.with_lod(each) if x.level else each for each in (x.value, x.ids) if each is not None]
    return [*own, *(part for each in x.extras.values() for part in parts_of(each))]


def rebuilt(x: Signal, parts: Iterator[Variable], deeper: int = 0) -> Signal:
    """A Signal like x, from as many `parts` as x has. Their LoD has `deeper` more levels."""
    level, value, ids, sparse = x.level + deeper, None, None, None
    if x.sparse:
        sparse = x.sparse._replace(columns=next(parts), values=None if x.sparse.values is None else next(parts))
        lod = summed_by_row(sparse.numbers) if level else None
    else:
        value, ids = (None if each is None else next(parts) for each in (x.value, x.ids))
        lod = (ids if value is None else value) if level else None
    extras = {name: rebuilt(each, parts, deeper) for name, each in x.extras.items()}
    return Signal(value, ids, sparse=sparse, lod=lod, level=level, extras=extras, origin=x.origin)


def moved(x: Signal, move: Callable[[Variable], Variable], deeper: int = 0) -> Signal:
    return rebuilt(x, map(move, parts_of(x)), deeper)


def reversed_steps(x: Signal) -> Signal:
    return moved(x, lambda part: call("v2_reverse_steps" if x.sparse else "sequence_reverse", {"X": part}))


def one_row_each(x: Signal) -> Variable:
    """Anything that has a row for each sample."""
    rows = parts_of(x)[0]
    for _ in range(x.level + bool(x.sparse)):
        rows = call("sequence_pool", {"X": rows}, {"pooltype": "FIRST"})[0]
    return rows
