"""`fuse`, `prepare` and `convert` for programs. `ops/quantize.py` describes the form that `convert` gives."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.ops.int8_roles import weighted
from oarlock.ops.python import FUNCTIONS
from oarlock.ops.quantize import top_level
from oarlock.quantization._editing import (
    Flow,
    all_ops,
    drop_unused_variables,
    insert_before,
    new_persistable,
    new_temporary,
    remove,
    value_of,
)
from oarlock.quantization._folding import fold_batch_norms
from oarlock.quantization._observers import MovingAverage, Observer
from oarlock.quantization._plan import WEIGHT_BITS, Layer, Site
from oarlock.runtime.python_functions import PythonFunction
from oarlock.runtime.scope import Scope

ROUND_ACTIVATION = "fake_quantize_dequantize_moving_average_abs_max"
ROUND_ALONG = "fake_channel_wise_quantize_dequantize_abs_max"


def fused(program: Program, scope: Scope) -> Program:
    result = program.clone(for_test=True)
    fold_batch_norms(result, scope)
    drop_unused_variables(result)
    return result


def require_trainable(layers: list[Layer]) -> None:
    for layer in layers:
        if isinstance(layer.setting, Observer) and not isinstance(layer.setting, MovingAverage):
            raise ArgumentError(
                f"ranges drift in training, so '{layer.weight}' needs MovingAverage, not {layer.setting}"
            )


def mark(layers: list[Layer], sites: list[Site], scope: Scope, training: bool) -> None:
    """Adds the operators that observe, or for training those that round, and notes each layer's bits on it."""
    for site in sites:
        first = site.readers[0][0]
        variable = first.block.var(site.name)
        rounded = new_temporary(variable, "rounded")
        if site.observer is None:
            outputs = {"Out": rounded, "OutScale": new_temporary(variable, "scale")}
            insert_before(first, ROUND_ALONG, {"X": site.name}, outputs)
        elif training and isinstance(site.observer, MovingAverage):
            state = {
                part: new_persistable(first.block.program, scope, f"{site.name}.{part.lower()}", np.zeros(1, "f4"))
                for part in ("Scale", "Accum", "State")
            }
            inputs, outputs = ({side + part: name for part, name in state.items()} for side in ("In", "Out"))
            rate = site.observer.rate
            insert_before(
                first, ROUND_ACTIVATION, {"X": site.name, **inputs}, {"Out": rounded, **outputs}, moving_rate=rate
            )
        else:
            insert_before(first, "assign", {"X": site.name}, {"Out": rounded})
            insert_before(first, "py_func", {"X": rounded}, {}, forward_callable_id=_Watcher(site.observer).id)
        for op, slot in site.readers:
            op.inputs[slot] = (rounded,)

    for layer in layers:
        # With a scale for each channel, rounding before a batch norm is folded gives the same levels as rounding after.
        if training and layer.rounds_its_input:
            weight = layer.op.block.var(layer.weight)
            outputs = {"Out": new_temporary(weight, "rounded"), "OutScale": new_temporary(weight, "limits")}
            attrs = {"quant_axis": layer.slots.axis, "bit_length": layer.bits, WEIGHT_BITS: layer.bits}
            insert_before(layer.op, ROUND_ALONG, {"X": weight}, outputs, **attrs)
            layer.op.inputs[layer.slots.weight] = (outputs["Out"],)
        layer.op._set_attr(WEIGHT_BITS, layer.bits)


class _Watcher(PythonFunction):
    def __init__(self, observer: Observer) -> None:
        super().__init__(observer.observe)
        self.observer = observer


def converted(prepared: Program, scope: Scope) -> Program:
    if not any(op.has_attr(WEIGHT_BITS) for op in all_ops(prepared)):
        raise ArgumentError("convert takes a model that has been through prepare")
    program = prepared.clone(for_test=True)
    flow, limits = Flow(program), dict(_limits(program, scope))
    zero = new_persistable(program, scope, "int8.zero_point", np.zeros(1, np.int32))
    for op in list(flow.block.ops):
        if op in limits:
            _write_rounding(op, limits[op], zero, scope)
        elif op.type == ROUND_ALONG and op.has_attr(WEIGHT_BITS):
            for reader in flow.readers[op.output("Out")[0]]:
                reader._rename_input(op.output("Out")[0], op.input("X")[0])
        elif _observer(op) is None:
            continue
        remove(op)
    fold_batch_norms(program, scope)

    forms: dict[str, tuple[int, int]] = {}  # the fewest bits that any reader can take, and the axis
    flow = Flow(program)
    for op in all_ops(program):
        if op.has_attr(WEIGHT_BITS) and (slots := weighted(op.type, op.attrs)):
            for name in op.input(slots.weight):
                if flow.is_weight(name) and flow.block.var(name).spec.rank >= 2:
                    form = op.attr(WEIGHT_BITS), slots.axis
                    forms[name] = min(forms.get(name, form), form)
            op._remove_attr(WEIGHT_BITS)
    for name, (bits, axis) in forms.items():
        _write_weight(flow.block.var(name), bits, axis, zero, scope)
    drop_unused_variables(program)
    return program


def _observer(op: Operator) -> Observer | None:
    position = op.attrs.get("forward_callable_id", -1) if op.type == "py_func" else -1
    function = FUNCTIONS[position] if 0 <= position < len(FUNCTIONS) else None
    return function.observer if isinstance(function, _Watcher) else None


def _limits(program: Program, scope: Scope) -> Iterator[tuple[Operator, float]]:
    """For each static site, the operator that holds its place."""
    flow = Flow(program)
    for op in flow.block.ops:
        if observer := _observer(op):
            op, limit = flow.writers[op.input("X")[0]][0], observer.limit()
        elif op.type == ROUND_ACTIVATION:
            has_run = value_of(op.input("InState")[0], scope).item() > 0
            limit = value_of(op.input("InScale")[0], scope).item() if has_run else None
        else:
            continue
        if limit is None or not np.isfinite(limit):
            raise ArgumentError(
                f"the range of '{op.input('X')[0]}' is {'not known yet' if limit is None else limit}",
                "Run the prepared model on typical data before converting it.",
            )
        yield op, limit


def _write_rounding(place: Operator, limit: float, zero: str, scope: Scope) -> None:
    x = place.block.var(place.input("X")[0])
    scale = new_persistable(x.block.program, scope, f"{x.name}.limit", np.array([limit], "f4"))
    shared, levels = {"Scale": scale, "ZeroPoint": zero}, new_temporary(x, "levels")
    insert_before(place, "quantize_linear", {"X": x, **shared}, {"Y": levels}, quant_axis=-1)
    insert_before(place, "dequantize_linear", {"X": levels, **shared}, {"Y": place.output("Out")}, quant_axis=-1)


def _write_weight(weight: Variable, bits: int, axis: int, zero: str, scope: Scope) -> None:
    """Its name goes to the result of `dequantize_linear`, so that its readers need no change."""
    block, values = weight.block, value_of(weight.name, scope)
    limits = np.abs(values).max(tuple(each for each in range(values.ndim) if each != axis), keepdims=True)
    if not np.isfinite(limits).all():
        raise ArgumentError(f"cannot quantize '{weight.name}', which holds NaN or infinity")
    limits[limits == 0] = 1
    levels = np.rint(values / limits * top_level(bits)).astype(np.int8)
    inputs: dict[str, Any] = {
        "X": new_persistable(block.program, scope, f"{weight.name}.int8", levels),
        "Scale": new_persistable(block.program, scope, f"{weight.name}.limits", limits.ravel()),
        "ZeroPoint": zero,
    }
    block._remove_var(weight.name)
    block.create_var(name=weight.name, shape=weight.shape, dtype=weight.dtype, stop_gradient=True)
    first = next(op for op in block.ops if weight.name in op.input_arg_names or op.sub_blocks())
    insert_before(first, "dequantize_linear", inputs, {"Y": weight.name}, quant_axis=axis, bit_length=bits)
