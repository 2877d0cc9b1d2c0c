"""The file that `Topology.serialize_for_inference` writes: a pickle of plain values, with a Program in it."""

import base64
from typing import TYPE_CHECKING, NamedTuple

from oarlock.errors import FormatError, UnsupportedError
from oarlock.paddle.v2._files import FileLike, read_from, write_to
from oarlock.paddle.v2._lowering import Lowering
from oarlock.paddle.v2._machine import BuiltProgram, fields_of
from oarlock.paddle.v2.data_type import InputType
from oarlock.storage.pickle_reader import unpickle
from oarlock.storage.pickle_writer import write_value
from oarlock.storage.program_file import read_program
from oarlock.storage.source import opened

if TYPE_CHECKING:
    from oarlock.paddle.v2.topology import Topology

_VERSION = 1


class Saved(NamedTuple):
    built: BuiltProgram
    data_types: list[tuple[str, InputType]]


def save(topology: "Topology", stream: FileLike) -> None:
    lowering = Lowering(topology.shapes, training=False)
    with lowering.building():
        values = lowering.lower(topology.ordered)
        outputs = [fields_of(values[each]) for each in topology.outputs]
    content = {
        "version": _VERSION,
        "program": base64.b64encode(lowering.program.desc.serialize_to_string()).decode(),
        "outputs": outputs,
        "data_type": [(name, (kind.dim, kind.seq_type, kind.type)) for name, kind in topology.data_type()],
    }
    write_to(stream, lambda file: write_value(file, content))


def load(stream: FileLike) -> Saved:
    data, where = read_from(stream, lambda file, name: (file.read(), name))
    if b"protobin" in data[:64] or b"paddle.trainer.PyDataProvider2" in data:
        raise UnsupportedError(
            f"{where} holds a ModelConfig that v2 itself wrote, which oarlock cannot run",
            "Build the network with its script, and pass that as output_layer. Its parameters load as they are.",
        )
    with opened(data) as source:
        source.name = where
        content = unpickle(source)
    try:
        if content["version"] > _VERSION:
            raise UnsupportedError(f"{where} was written by a later release of oarlock")
        built = BuiltProgram(
            read_program(base64.b64decode(content["program"])), list(map(dict, content["outputs"])), [], {}
        )
        return Saved(built, [(name, InputType(*fields)) for name, fields in content["data_type"]])
    except (LookupError, TypeError, ValueError):
        raise FormatError(f"{where} is not a topology, or is damaged") from None
