"""Records one call's operators as a standalone Program with no guards, for `TracedLayer`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.eager.capture.entry import one_at_a_time
from oarlock.eager.capture.recording import Recording, Symbol
from oarlock.eager.tensor import VarBase
from oarlock.ir.program import Program
from oarlock.ir.variable import Parameter


class _UnguardedRecording(Recording):
    """Ignores graph breaks, so the Program has just the branches that this call took."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: dict[Symbol, VarBase] = {}

    def refuse(self, *_: object) -> None:
        pass

    def symbol(self, tensor: VarBase) -> Symbol:
        is_new = tensor.track not in self.symbols
        symbol = super().symbol(tensor)
        if is_new:
            self.tensors[symbol] = tensor if tensor.mutable else VarBase(tensor._data, lod=tensor.lod)
        return symbol


class RecordedProgram(NamedTuple):
    result: Any
    program: Program
    held: dict[str, VarBase]  # the program's persistables
    feed_names: list[str]
    fetch_names: list[str]


def record_program(
    function: Callable[[], object], inputs: Sequence[VarBase], outputs_of: Callable[[Any], list[VarBase]]
) -> RecordedProgram:
    recording = _UnguardedRecording()
    with one_at_a_time, recording.watching():
        fed = list(map(recording.symbol, inputs))
        result = function()
        fetched = list(map(recording.symbol, outputs_of(result)))

    names = {symbol: f"feed_{position}" for position, symbol in enumerate(fed)}
    held: dict[str, VarBase] = {}
    for symbol in (symbol for symbol in recording.sources if symbol not in names):
        tensor = VarBase(symbol.constant[0], lod=symbol.constant[1]) if symbol.constant else recording.tensors[symbol]
        name = tensor.name if symbol.is_parameter else "constant"
        names[symbol] = name if symbol.is_parameter and name not in held else f"{name}_{len(held)}"
        held[names[symbol]] = tensor
    program = recording.program(names)
    block = program.global_block()
    for name, tensor in held.items():
        if tensor.mutable:
            Parameter(block, tensor.spec.shape, tensor.dtype, name=name, trainable=getattr(tensor, "trainable", True))
        block.var(name).persistable = True
    for symbol in fed:
        block.var(symbol.name).is_data = True

    fetch_names = [f"fetch_{position}" for position in range(len(fetched))]
    for symbol, name in zip(fetched, fetch_names):
        block.append_op("assign", {"X": symbol.name}, {"Out": block.create_var(name=name)})
    for target, symbol in recording.overwritten.values():
        for name in (name for name, tensor in held.items() if tensor is target):
            block.append_op("assign", {"X": symbol.name}, {"Out": name})
    return RecordedProgram(result, program, held, [symbol.name for symbol in fed], fetch_names)
