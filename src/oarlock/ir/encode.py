"""Programs to ProgramDesc messages, which give both their bytes and their printed form."""

from typing import TYPE_CHECKING, Any

import numpy as np

from oarlock.ir.messages import ATTR_FIELDS, messages
from oarlock.ir.types import VarType

if TYPE_CHECKING:
    from oarlock.ir.block import Block
    from oarlock.ir.operator import Operator
    from oarlock.ir.program import Program
    from oarlock.ir.variable import Variable


def variable_message(variable: "Variable") -> Any:
    tensor = {"data_type": variable.dtype, "dims": variable.shape}
    with_lod = {"tensor": tensor, "lod_level": variable.lod_level or None}
    contents: dict[VarType, dict[str, Any]] = {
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


def operator_message(op: "Operator") -> Any:
    def slots(names: dict[str, tuple[str, ...]]) -> list[dict[str, Any]]:
        return [{"parameter": slot, "arguments": names[slot]} for slot in sorted(names)]

    def attr(name: str) -> dict[str, Any]:
        kind, value = op.attr_types[name], op.attrs[name]
        return {
            "name": name,
            "type": kind,
            ATTR_FIELDS[kind]: value.tolist() if isinstance(value, np.ndarray) else value,
        }

    attrs = [attr(name) for name in sorted(op.attrs)]
    return messages().OpDesc(type=op.type, inputs=slots(op.inputs), outputs=slots(op.outputs), attrs=attrs)


def block_message(block: "Block") -> Any:
    return messages().BlockDesc(
        idx=block.idx,
        parent_idx=block.parent_idx,
        vars=[variable_message(variable) for variable in block.vars.values()],
        ops=[operator_message(op) for op in block.ops],
        forward_block_idx=block.forward_block_idx if block.forward_block_idx >= 0 else None,
    )


def program_message(program: "Program") -> Any:
    blocks = [block_message(block) for block in program.blocks]
    return messages().ProgramDesc(blocks=blocks, version={"version": program.version})


def program_bytes(program: "Program") -> bytes:
    message = program_message(program)
    message.op_compatible_map = b""  # which tells the file from one of oarlock 0.1
    return message.SerializeToString()
