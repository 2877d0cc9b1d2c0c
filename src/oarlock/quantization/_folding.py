"""Folds batch norm into the weights of the layer before it."""

from collections.abc import Collection

import numpy as np

from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ops.quant.roles import CONVOLUTIONS, has_int8_kernel, weighted
from oarlock.quantization._editing import Flow, insert_before, new_persistable, new_temporary, remove, value_of
from oarlock.runtime.scope import Scope


def fold_batch_norms(program: Program, scope: Scope, kept: Collection[str] = ()) -> None:
    """Each becomes the addition of a bias, unless its result is named in `kept`."""
    flow = Flow(program)
    for op in list(flow.block.ops):
        if op.type == "batch_norm" and op.output("Y")[0] not in kept:
            _fold(op, flow, scope)


def _fold(norm: Operator, flow: Flow, scope: Scope) -> None:
    """Keeps in `flow` what the folding of a later one reads there."""
    block, program = flow.block, flow.block.program
    layer, adding = flow.only_source(norm.input("X")[0]), None
    if layer and layer.type == "elementwise_add" and flow.is_weight(layer.input("Y")[0]):
        layer, adding = flow.only_source(layer.input("X")[0]), layer
    slots = layer and weighted(layer.type, layer.attrs)
    if not (layer and slots and (norm.attrs.get("is_test") or norm.attrs.get("use_global_stats"))):
        return
    weight, result = block.var(layer.input(slots.weight)[0]), block.var(layer.output(slots.output)[0])
    if not (flow.is_weight(weight.name) and has_int8_kernel(layer, weight.spec.rank)):
        return
    given = [norm.input(slot)[0] for slot in ("Scale", "Bias", "Mean", "Variance")]
    if norm.attrs.get("fuse_with_relu") or not all(block.var(name).persistable for name in given):
        return

    if any(flow.readers[name] for slot in ("SavedMean", "SavedVariance") for name in norm.output(slot)):
        return

    last = result.spec.rank - 1
    axis = 1 if layer.type in CONVOLUTIONS and layer.attrs.get("data_format") != "NHWC" else last
    if axis != (last if norm.attrs.get("data_layout") == "NHWC" else 1):
        return
    if adding:
        is_per_channel = block.var(adding.input("Y")[0]).shape == (weight.shape[slots.axis],)
        if not is_per_channel or adding.attrs.get("axis", -1) % (last + 1) != axis:
            return

    scale, shift, mean, variance = (value_of(name, scope).astype(np.float64) for name in given)
    factor = scale / np.sqrt(variance + norm.attrs.get("epsilon", 1e-5))
    bias = shift + ((value_of(adding.input("Y")[0], scope) if adding else 0) - mean) * factor
    values = value_of(weight.name, scope) * factor.reshape(-1, *[1] * (weight.spec.rank - 1 - slots.axis))
    layer._rename_input(weight.name, new_persistable(program, scope, f"{weight.name}.folded", values.astype("f4")))
    layer._rename_output(result.name, folded := new_temporary(result, "folded"))
    inputs = {"X": folded, "Y": new_persistable(program, scope, f"{given[1]}.folded", bias.astype("f4"))}
    shifting = insert_before(norm, "elementwise_add", inputs, {"Out": norm.output("Y")}, axis=axis)
    flow.writers[folded], flow.readers[folded] = [layer], [shifting]
    (out,) = norm.output("Y")
    flow.writers[out] = [shifting if each is norm else each for each in flow.writers[out]]
    for op in filter(None, (norm, adding)):
        remove(op)
    _forward_statistics(norm, flow)


def _forward_statistics(norm: Operator, flow: Flow) -> None:
    """A traced layer copies the running statistics back, though they have not changed."""
    for slot in ("Mean", "Variance"):
        (own,) = norm.input(slot)
        for name in set(norm.output(f"{slot}Out")) - {own}:
            for reader in flow.readers[name]:
                reader._rename_input(name, own)
                if reader.type == "assign" and reader.output("Out") == [own]:
                    remove(reader)
                    flow.writers[own].remove(reader)
