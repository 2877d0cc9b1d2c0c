"""Serializes a graph of Wires as an ONNX model."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from oarlock.errors import UnsupportedError
from oarlock.export.wires import OPSET, Dim, Step, Wire

LARGEST_FILE = 2**31 - 1  # protobuf's own limit
_IR_VERSION = 8  # the oldest that has the operator set, so that older runtimes open the file


def to_bytes(inputs: Mapping[str, Wire], outputs: Mapping[str, Wire]) -> bytes:
    writer = _Writer(inputs, outputs)
    steps = _steps_behind(outputs.values())
    graph = writer.graph("model", inputs, outputs, steps, {dim for wire in inputs.values() for dim in wire.shape})
    size = graph.ByteSize() + sum(array.nbytes + len(name) + 128 for name, array in writer.weights.items())
    if size > LARGEST_FILE:
        raise UnsupportedError(
            f"the model takes {size / 2**30:.2f} GiB, but one ONNX file holds 2 GiB at most, so nothing was written"
        )
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="oarlock",
    )
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in writer.weights.items())
    return model.SerializeToString()


class _Writer:
    def __init__(self, inputs: Iterable[str], outputs: Iterable[str]) -> None:
        self.taken = {*inputs, *outputs}
        self.counts: Counter[str] = Counter()
        self.names: dict[Hashable, str] = {}
        self.weights: dict[str, np.ndarray] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self.taken:
            self.counts[stem] += 1
            name = f"{stem}_{self.counts[stem]}"
        self.taken.add(name)
        return name

    def name(self, wire: Wire) -> str:
        array = wire.value
        key = wire if array is None or array.size > 8 or wire.name else (array.dtype, array.shape, array.tobytes())
        if key not in self.names:
            self.names[key] = self.fresh(wire.name or (wire.step.type if wire.step else "constant"))
            if array is not None:
                self.weights[self.names[key]] = array
        return self.names[key]

    def graph(
        self,
        title: str,
        inputs: Mapping[str, Wire],
        outputs: Mapping[str, Wire],
        steps: Sequence[Step],
        dims: Collection[Dim] = (),
    ) -> onnx.GraphProto:
        """Writes one ONNX graph. Of the dynamic sizes, those in `dims` are shown by name."""

        def described(ends: Mapping[str, Wire]) -> list[onnx.ValueInfoProto]:
            shapes = [[dim if isinstance(dim, int) or dim in dims else None for dim in x.shape] for x in ends.values()]
            types = [helper.np_dtype_to_tensor_dtype(wire.dtype) for wire in ends.values()]
            return list(map(helper.make_tensor_value_info, ends, types, shapes))

        self.names.update((wire, name) for name, wire in inputs.items())
        own = set(steps)
        for name, wire in outputs.items():
            if wire.step in own:
                self.names.setdefault(wire, name)
        nodes = [self.node(step) for step in steps]
        copies = [(self.name(wire), name) for name, wire in outputs.items() if self.name(wire) != name]
        nodes += [helper.make_node("Identity", [source], [name]) for source, name in copies]
        return helper.make_graph(nodes, title, described(inputs), described(outputs))

    def node(self, step: Step) -> onnx.NodeProto:
        attrs = dict(step.attrs)
        if step.body:
            arguments, results = step.body
            attrs["body"] = self.graph(
                self.fresh("step"),
                {self.fresh("argument"): wire for wire in arguments},
                {self.fresh("result"): wire for wire in results},
                _body_steps(step),
            )
        outputs = list(map(self.name, step.outputs))
        return helper.make_node(
            step.type, [self.name(x) if x else "" for x in step.inputs], outputs, outputs[0], **attrs
        )


def _steps_behind(wires: Iterable[Wire]) -> list[Step]:
    """Lists the nodes that the outputs need, in order, without those that belong in a body."""
    steps = _all_behind(wires)
    inner = {each for step in steps if step.body for each in _body_steps(step)}
    return [step for step in steps if step not in inner]


def _all_behind(wires: Iterable[Wire]) -> list[Step]:
    found: set[Step] = set()
    pending: list[Wire | None] = list(wires)
    while pending:
        wire = pending.pop()
        if wire and wire.step and wire.step not in found:
            found.add(wire.step)
            pending += [*wire.step.inputs, *(wire.step.body[1] if wire.step.body else ())]
    return sorted(found, key=lambda step: step.serial)


def _body_steps(scan: Step) -> list[Step]:
    """Lists the nodes that depend on a body's arguments. The others run once, outside it."""
    assert scan.body is not None
    varying, steps = set(scan.body[0]), []
    for step in _all_behind(scan.body[1]):
        if varying.intersection(step.inputs):
            varying.update(step.outputs)
            steps.append(step)
    return steps
