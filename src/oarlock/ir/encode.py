"""Converts programs to ProgramDesc messages, for saving and printing."""

from typing import TYPE_CHECKING

import numpy as np

from oarlock.ir.attributes import AttrType
from oarlock.ir.messages import ATTR_FIELDS, messages
from oarlock.ir.schema import VAR, VARS
from oarlock.ir.types import VarType

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from oarlock.ir.block import Block
    from oarlock.ir.operator import Operator
    from oarlock.ir.program import Program
    from oarlock.ir.variable import Variable


def variable_message(variable: "Variable") -> "Message":
    tensor = {"data_type": variable.dtype, "dims": variable.shape}
    with_lod = {"tensor": tensor, "lod_level": variable.lod_level or None}
    contents: dict[VarType, dict[str, object]] = {
        VarType.LOD_TENSOR: {"lod_tensor": with_lod},
        VarType.LOD_TENSOR_ARRAY: {"tensor_array": with_lod},
        VarType.SELECTED_ROWS: {"selected_rows": tensor},
    }
    return messages().VarDesc(
        name=variable.name,
        type={"type": variable.type, **contents.get(variable.type, {})},
        persistable=variable.persistable,
        need_check_feed=variable.need_check_feed or None,
        stop_gradient=True if variable.stop_gradient and variable.block.program.release >= "2" else None,
    )


def operator_message(op: "Operator") -> "Message":
    def slots(names: dict[str, tuple[str, ...]]) -> list[dict[str, object]]:
        return [{"parameter": slot, "arguments": names[slot]} for slot in sorted(names)]

    def attr(name: str) -> dict[str, object]:
        kind, value = op.attr_types[name], op.attrs[name]
        return {
            "name": name,
            "type": kind,
            ATTR_FIELDS[kind]: value.tolist() if isinstance(value, np.ndarray) else value,
        }

    attrs, inputs = {name: attr(name) for name in op.attrs}, dict(op.inputs)
    for slot in [each for each in inputs if each.endswith((VAR, VARS))]:
        name, names = slot.rpartition("@")[0], inputs.pop(slot)
        kind = AttrType.VAR if slot.endswith(VAR) else AttrType.VARS
        attrs[name] = {"name": name, "type": kind, ATTR_FIELDS[kind]: names[0] if kind == AttrType.VAR else names}
    ordered = [attrs[name] for name in sorted(attrs)]
    return messages().OpDesc(type=op.type, inputs=slots(inputs), outputs=slots(op.outputs), attrs=ordered)


def block_message(block: "Block") -> "Message":
    return messages().BlockDesc(
        idx=block.idx,
        parent_idx=block.parent_idx,
        vars=[variable_message(variable) for variable in block.vars.values()],
        ops=[operator_message(op) for op in block.ops],
        forward_block_idx=block.forward_block_idx if block.forward_block_idx >= 0 else None,
    )


def program_message(program: "Program", **fields: object) -> "Message":
    blocks = [block_message(block) for block in program.blocks]
    return messages().ProgramDesc(blocks=blocks, version={"version": program.version}, **fields)


def program_bytes(program: "Program") -> bytes:
    # The empty map tells the file from one of oarlock 0.1.
    return program_message(program, op_compatible_map=b"").SerializeToString()
