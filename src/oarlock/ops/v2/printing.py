"""v2's printer layer."""

import sys
from collections.abc import Iterable

from torch import Tensor

from oarlock.ir.attributes import Ints
from oarlock.ir.types import LoD
from oarlock.ops.define import op


def _line(numbers: Iterable[float]) -> str:
    return " ".join(format(each, "g" if isinstance(each, float) else "d") for each in numbers) + "\n"


def _described(x: Tensor, lod: LoD) -> str:
    if x.is_floating_point():
        text = "value:\n" + "".join(map(_line, x.tolist()))
    else:
        text = "ids:\n" + _line(x.reshape(-1).tolist())
    in_rows = [[lod[1][at] for at in lod[0]], lod[1]] if len(lod) == 2 else lod
    return text + "".join(f"{label} pos:\n{_line(each)}" for label, each in zip(("sequence", "sub-sequence"), in_rows))


@op("v2_print: X*~ X.lod* -> Out~", lambda xs, **_: xs[0].reshaped(0), grad=False, effect=True)
def show(xs: list[Tensor], lods: list[LoD], *, format: str = "", levels: Ints = ()) -> Tensor:
    """Prints the format with an input in place of each `%s`. Out is empty."""
    first, *rest = format.split("%s", len(xs))
    shown = (_described(x, lod[:level]) + after for x, lod, level, after in zip(xs, lods, levels, rest))
    print(first, *shown, sep="", file=sys.stderr, flush=True)
    return xs[0].new_empty(0)
