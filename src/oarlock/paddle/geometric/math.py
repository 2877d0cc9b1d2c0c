"""Reductions over runs of rows that share an id."""

from typing import Protocol

from oarlock.frontend.layers.common import apply, named
from oarlock.ir.variable import Variable
from oarlock.paddle._arguments import Name


class _SegmentReduction(Protocol):
    def __call__(self, data: Variable, segment_ids: Variable, name: Name = None) -> Variable: ...


def _segment(how: str) -> _SegmentReduction:
    def function(data: Variable, segment_ids: Variable, name: Name = None) -> Variable:
        """Gives a row for each id up to the last, with zeros for those that are absent. The ids must be sorted."""
        inputs = {"X": data, "SegmentIds": segment_ids}
        return apply("segment_pool", inputs, {"pooltype": how.upper()}, name, layer=f"segment_{how}")[0]

    return named(f"segment_{how}", function)


segment_sum, segment_mean, segment_min, segment_max = map(_segment, ("sum", "mean", "min", "max"))
