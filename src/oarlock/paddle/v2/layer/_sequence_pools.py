"""Layers that make one row of a sequence, and `expand`, which does the reverse."""

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.dispatch import call
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import BiasAttr
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.pooling import Avg, BasePool, Max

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


def require_level(x: LayerValue, *levels: int) -> LayerValue:
    if x.level not in levels:
        raise ArgumentError(f"'{x.origin}' has {_LEVELS[x.level]}, but {_LEVELS[levels[0]]} are needed")
    return x


def pooling(
    input: LayerOutput,
    pooling_type: BasePool | None = None,
    name: str | None = None,
    bias_attr: BiasAttr = None,
    agg_level: str = AggregateLevel.TO_NO_SEQUENCE,
    stride: int = -1,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Reduces each sequence to one row, by default its maximum. `agg_level` or `stride` pools parts of it instead.

    Differs: An empty sequence gives zeros, where v2's Max read the next sequence's first row.
    """
    pool = Max() if pooling_type is None else pooling_type
    how = "MAX" if isinstance(pool, Max) else _STRATEGIES.get(pool.strategy) if isinstance(pool, Avg) else None
    if how is None:
        raise ArgumentTypeError(
            f"pooling_type must be paddle.pooling.Max(), Avg(), Sum() or SquareRootN(), not {pool!r}"
        )
    builder = LayerBuilder(pool.name, name_for(name, "seq_pooling"), input, as_layer(input).size, layer_attr=layer_attr)
    gives_rows = isinstance(pool, Max) and bool(pool.output_max_index)
    builder.bias(bias_attr, on=False, added=not gives_rows)
    return _pooled(builder, how, agg_level, stride, gives_rows)


def last_seq(
    input: LayerOutput,
    name: str | None = None,
    agg_level: str = AggregateLevel.TO_NO_SEQUENCE,
    stride: int = -1,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Takes the last step of each sequence, of each sub-sequence, or of each window of `stride` steps."""
    builder = LayerBuilder("seqlastins", name_for(name, "last_seq"), input, as_layer(input).size, layer_attr=layer_attr)
    return _pooled(builder, "LAST", agg_level, stride)


def first_seq(
    input: LayerOutput,
    name: str | None = None,
    agg_level: str = AggregateLevel.TO_NO_SEQUENCE,
    stride: int = -1,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Takes the first step of each sequence, of each sub-sequence, or of each window of `stride` steps.

    Windows are aligned with the end of the sequence, so a shorter one comes first.
    """
    builder = LayerBuilder(
        "seqlastins", name_for(name, "first_seq"), input, as_layer(input).size, layer_attr=layer_attr
    )
    return _pooled(builder, "FIRST", agg_level, stride)


def _pooled(builder: LayerBuilder, how: str, agg_level: str, stride: int, gives_rows: bool = False) -> LayerOutput:
    inner, stride = is_inner("agg_level", agg_level), whole_number("stride", stride)
    if inner and stride != -1:
        raise ArgumentError("a stride cannot go with AggregateLevel.TO_SEQUENCE")

    def groups(x: LayerValue) -> Variable:
        if inner:
            return require_level(x, 2).sequences
        if stride <= 0:
            return x.whole_sequences
        attrs = {"stride": stride, "from_end": how == "FIRST"}
        return call("v2_sequence_windows", {"X": require_level(x, 1).sequences}, attrs)

    def forward(x: LayerValue) -> LayerValue:
        pooled, rows = call("sequence_pool", {"X": groups(x)}, {"pooltype": how})
        result = LayerValue.of_sequences(pooled, 1 if inner or stride > 0 else 0)
        if gives_rows:
            return result.with_data(
                call("cast", {"X": rows}, {"in_dtype": VarType.INT32, "out_dtype": current().dtype})
            )
        return result

    return builder.finish(forward)


def expand(
    input: LayerOutput,
    expand_as: LayerOutput,
    name: str | None = None,
    bias_attr: BiasAttr = False,
    expand_level: str = ExpandLevel.FROM_NO_SEQUENCE,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Repeats each row of `input` for every step of the matching sequence in `expand_as`."""
    name, inner = name_for(name, "expand_layer"), is_inner("expand_level", expand_level)
    builder = LayerBuilder("expand", name, [input, expand_as], as_layer(input).size, layer_attr=layer_attr)
    builder.bias(bias_attr, on=False)

    def forward(x: LayerValue, like: LayerValue) -> LayerValue:
        lod = (require_level(like, 2) if inner else require_level(like, 1, 2)).lod
        if like.level == 2 and not inner:
            lod = call("v2_whole_sequences", {"X": lod})
        return like.with_data(call("sequence_expand_as", {"X": x.rows, "Y": lod}))

    return builder.finish(forward)


_LEVELS = ("one row for each sample", "sequences", "nested sequences")
