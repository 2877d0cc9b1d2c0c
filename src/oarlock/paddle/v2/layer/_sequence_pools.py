"""Layers that make one row of a sequence, and `expand`, which does the reverse."""

from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import Draft, LayerOutput, one_layer
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.pooling import Avg, Max

__all__ = ["AggregateLevel", "ExpandLevel", "expand", "first_seq", "last_seq", "pooling"]

_STRATEGIES = {Avg.STRATEGY_AVG: "AVERAGE", Avg.STRATEGY_SUM: "SUM", Avg.STRATEGY_SQROOTN: "SQRT"}


class AggregateLevel:
    EACH_TIMESTEP = TO_NO_SEQUENCE = "non-seq"
    EACH_SEQUENCE = TO_SEQUENCE = "seq"


class ExpandLevel:
    FROM_TIMESTEP = FROM_NO_SEQUENCE = "non-seq"
    FROM_SEQUENCE = "seq"


def is_inner(what: str, level: str) -> bool:
    if level not in ("non-seq", "seq"):
        raise ArgumentError(f"{what} must be 'non-seq' or 'seq', but got {level!r}")
    return level == "seq"


def require_level(x: Signal, *levels: int) -> Signal:
    if x.level not in levels:
        raise ArgumentError(f"'{x.origin}' has {_LEVELS[x.level]}, but {_LEVELS[levels[0]]} are needed")
    return x


def pooling(
    input: LayerOutput,
    pooling_type: Any = None,
    name: str | None = None,
    bias_attr: Any = None,
    agg_level: str = AggregateLevel.TO_NO_SEQUENCE,
    stride: int = -1,
    layer_attr: Any = None,
) -> LayerOutput:
    """Differs: An empty sequence gives zeros, where v2's Max read the next sequence's first row."""
    pool = Max() if pooling_type is None else pooling_type
    how = "MAX" if isinstance(pool, Max) else _STRATEGIES.get(pool.strategy) if isinstance(pool, Avg) else None
    if how is None:
        raise ArgumentTypeError(
            f"pooling_type must be paddle.pooling.Max(), Avg(), Sum() or SquareRootN(), not {pool!r}"
        )
    draft = Draft(pool.name, name_for(name, "seq_pooling"), input, one_layer(input).size, layer_attr=layer_attr)
    gives_rows = isinstance(pool, Max) and bool(pool.output_max_index)
    draft.bias(bias_attr, on=False, added=not gives_rows)
    return _pooled(draft, how, agg_level, stride, gives_rows)


def last_seq(
    input: LayerOutput,
    name: str | None = None,
    agg_level: str = AggregateLevel.TO_NO_SEQUENCE,
    stride: int = -1,
    layer_attr: Any = None,
) -> LayerOutput:
    draft = Draft("seqlastins", name_for(name, "last_seq"), input, one_layer(input).size, layer_attr=layer_attr)
    return _pooled(draft, "LAST", agg_level, stride)


def first_seq(
    input: LayerOutput,
    name: str | None = None,
    agg_level: str = AggregateLevel.TO_NO_SEQUENCE,
    stride: int = -1,
    layer_attr: Any = None,
) -> LayerOutput:
    """The windows of a `stride` line up with the end of the sequence, so the short one comes first."""
    draft = Draft("seqlastins", name_for(name, "first_seq"), input, one_layer(input).size, layer_attr=layer_attr)
    return _pooled(draft, "FIRST", agg_level, stride)


def _pooled(draft: Draft, how: str, agg_level: str, stride: int, gives_rows: bool = False) -> LayerOutput:
    inner, stride = is_inner("agg_level", agg_level), whole_number("stride", stride)
    if inner and stride != -1:
        raise ArgumentError("a stride cannot go with AggregateLevel.TO_SEQUENCE")

    def groups(x: Signal) -> Variable:
        if inner:
            return require_level(x, 2).sequences
        if stride <= 0:
            return x.whole_sequences
        attrs = {"stride": stride, "from_end": how == "FIRST"}
        return call("v2_sequence_windows", {"X": require_level(x, 1).sequences}, attrs)

    def formula(x: Signal) -> Signal:
        pooled, rows = call("sequence_pool", {"X": groups(x)}, {"pooltype": how})
        result = Signal.of_sequences(pooled, 1 if inner or stride > 0 else 0)
        if gives_rows:
            return result.holding(call("cast", {"X": rows}, {"in_dtype": VarType.INT32, "out_dtype": current().dtype}))
        return result

    return draft.computed_by(formula)


def expand(
    input: LayerOutput,
    expand_as: LayerOutput,
    name: str | None = None,
    bias_attr: Any = False,
    expand_level: str = ExpandLevel.FROM_NO_SEQUENCE,
    layer_attr: Any = None,
) -> LayerOutput:
    name, inner = name_for(name, "expand_layer"), is_inner("expand_level", expand_level)
    draft = Draft("expand", name, [input, expand_as], one_layer(input).size, layer_attr=layer_attr)
    draft.bias(bias_attr, on=False)

    def formula(x: Signal, like: Signal) -> Signal:
        lod = (require_level(like, 2) if inner else require_level(like, 1, 2)).lod
        if like.level == 2 and not inner:
            lod = call("v2_whole_sequences", {"X": lod})
        return like.holding(call("sequence_expand_as", {"X": x.rows, "Y": lod}))

    return draft.computed_by(formula)


_LEVELS = ("one row for each sample", "sequences", "nested sequences")
