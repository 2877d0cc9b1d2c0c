"""Layers for sparse features: choosing rows by id, turning ids into other ids, and counts of shows and clicks."""

from collections.abc import Sequence

from oarlock.frontend.layers.common import apply
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.types import as_dtype
from oarlock.ir.variable import Variable

__all__ = [
    "continuous_value_model", "filter_by_instag", "hash", "multiplex", "shard_index", "unique", "unique_with_counts",
]  # fmt: skip


def multiplex(inputs: Sequence[Variable], index: Variable, name: str | None = None) -> Variable:
    """Selects each row from one of several tensors: row i of the result is row i of `inputs[index[i]]`."""
    return apply("multiplex", {"X": inputs, "Ids": index}, name=name)


def shard_index(input: Variable, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1) -> Variable:
    """Converts each id to its index within shard `shard_id`, or to `ignore_value` if it is in another shard."""
    attrs = {"index_num": index_num, "nshards": nshards, "shard_id": shard_id, "ignore_value": ignore_value}
    return apply("shard_index", {"X": input}, attrs)


def hash(input: Variable, hash_size: int, num_hash: int = 1, name: str | None = None) -> Variable:
    """Hashes each row of integers `num_hash` times, to values below `hash_size`. The result is [rows, num_hash, 1]."""
    return apply("hash", {"X": input}, {"num_hash": num_hash, "mod_by": hash_size}, name)


def unique(x: Variable, dtype: DTypeLike = "int32") -> tuple[Variable, Variable]:
    """Returns the distinct values in order of first appearance, and each element's index among them."""
    helper = LayerHelper("unique")
    values = helper.create_variable_for_type_inference(helper.one_variable(x, "x").dtype, stop_gradient=True)
    index = helper.create_variable_for_type_inference(dtype, stop_gradient=True)
    # 1.x would refuse a saved program that listed the outputs that 2.x added.
    helper.append_op("unique", {"X": x}, {"Out": values, "Index": index}, {"dtype": as_dtype(dtype)})
    return values, index


def unique_with_counts(x: Variable, dtype: DTypeLike = "int32") -> tuple[Variable, Variable, Variable]:
    """Like `unique`, and also returns how often each value occurs."""
    return apply("unique_with_counts", {"X": x}, {"dtype": as_dtype(dtype)})


def filter_by_instag(
    ins: Variable, ins_tag: Variable, filter_tag: Variable, is_lod: bool, out_val_if_empty: int = 0
) -> list[Variable]:
    """Keeps the rows, or with `is_lod` the sequences, that have a tag in `filter_tag`. Each gets a loss weight of 1.

    If there is none, it gives one row of `out_val_if_empty` with the weight 0.

    Differs: the weights are declared as float32, their real type. Paddle declares them float64. Every tag is read,
    where Paddle read only as many as there are rows.
    """
    inputs = {"Ins": ins, "Ins_tag": ins_tag, "Filter_tag": filter_tag}
    return list(apply("filter_by_instag", inputs, {"is_lod": is_lod, "out_val_if_empty": out_val_if_empty})[:2])


def continuous_value_model(input: Variable, cvm: Variable, use_cvm: bool = True) -> Variable:
    """Transforms the first two columns, shows and clicks, to log(shows + 1) and log(clicks + 1) - log(shows + 1).

    Without `use_cvm` it drops them.

    As in Paddle, those columns get `cvm` itself in place of a gradient.
    """
    return apply("cvm", {"X": input, "CVM": cvm}, {"use_cvm": use_cvm})
