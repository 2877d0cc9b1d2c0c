"""The protobuf schema of a saved program."""

import functools
from types import SimpleNamespace

from oarlock.ir.attributes import AttrType
from oarlock.ir.protobuf import message_classes
from oarlock.ir.types import VarType

_MESSAGES = {
    "TensorDesc": [(1, "data_type", "Type!"), (2, "dims", "int64*")],
    "LoDTensorDesc": [(1, "tensor", "TensorDesc!"), (2, "lod_level", "int32")],
    "VarType": [
        (1, "type", "Type!"),
        (2, "selected_rows", "TensorDesc"),
        (3, "lod_tensor", "LoDTensorDesc"),
        (4, "tensor_array", "LoDTensorDesc"),
    ],
    "VarDesc": [
        (1, "name", "string!"),
        (2, "type", "VarType!"),
        (3, "persistable", "bool"),
        (4, "need_check_feed", "bool"),
        (5, "is_parameter", "bool"),
        (6, "stop_gradient", "bool"),
    ],
    "Slot": [(1, "parameter", "string!"), (2, "arguments", "string*")],
    "Scalar": [(1, "type", "int32!"), (2, "b", "bool"), (3, "i", "int64"), (4, "r", "double"), (5, "c", "bytes")],
    "Attr": [
        (1, "name", "string!"),
        (2, "type", "AttrType!"),
        (3, "i", "int32"),
        (4, "f", "float"),
        (5, "s", "string"),
        (6, "ints", "int32*"),
        (7, "floats", "float*"),
        (8, "strings", "string*"),
        (10, "b", "bool"),
        (11, "bools", "bool*"),
        (12, "block_idx", "int32"),
        (13, "l", "int64"),
        (14, "blocks_idx", "int32*"),
        (15, "longs", "int64*"),
        (16, "float64s", "double*"),
        (17, "var_name", "string"),
        (18, "vars_name", "string*"),
        (19, "float64", "double"),
        (20, "scalar", "Scalar"),
        (21, "scalars", "Scalar*"),
    ],
    "OpDesc": [(1, "inputs", "Slot*"), (2, "outputs", "Slot*"), (3, "type", "string!"), (4, "attrs", "Attr*")],
    "BlockDesc": [
        (1, "idx", "int32!"),
        (2, "parent_idx", "int32!"),
        (3, "vars", "VarDesc*"),
        (4, "ops", "OpDesc*"),
        (5, "forward_block_idx", "int32"),
    ],
    "Version": [(1, "version", "int64")],
    # The two maps list what the release had, not what the program uses, so only their presence is read.
    "ProgramDesc": [
        (1, "blocks", "BlockDesc*"),
        (3, "op_compatible_map", "bytes"),
        (4, "version", "Version"),
        (5, "op_version_map", "bytes"),
    ],
}

# The value fields of Attr come in the order of AttrType.
ATTR_FIELDS = {kind: name for kind, (_, name, _) in zip(AttrType, _MESSAGES["Attr"][2:], strict=True)}


@functools.cache
def messages() -> SimpleNamespace:
    """The message classes, by name."""
    return message_classes(_MESSAGES, {"Type": VarType, "AttrType": AttrType})
