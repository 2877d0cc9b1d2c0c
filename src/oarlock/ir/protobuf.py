"""Builds protobuf classes at first use, so that no generated code ties oarlock to one version of the library."""

import enum
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

# Number, name and type. After the type, `!` marks a required field, `*` a repeated one, and `=` brings a default.
Field = tuple[int, str, str]


def message_classes(schema: Mapping[str, Sequence[Field]], enums: Mapping[str, type[enum.Enum]]) -> SimpleNamespace:
    from google.protobuf import descriptor_pb2, message_factory

    # Protobuf 3.20, which PaddleNLP and other toolkits pin, keeps all schemas in one pool. So each has its own package.
    package = f"oarlock.{next(iter(schema)).lower()}"
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax="proto2")
    for name, members in enums.items():
        # Two enumerations may have a member of the same name, so each needs a scope of its own.
        values = file.message_type.add(name=f"{name}Scope").enum_type.add(name=name).value
        for member in members:
            values.add(name=member.name, number=member.value)

    kinds = descriptor_pb2.FieldDescriptorProto
    labels = {"!": kinds.LABEL_REQUIRED, "*": kinds.LABEL_REPEATED}
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for number, name, described in fields:
            marked, _, default = described.partition("=")
            field = message.field.add(name=name, number=number, label=labels.get(marked[-1], kinds.LABEL_OPTIONAL))
            kind = marked.rstrip("!*")
            if kind in enums:
                field.type, field.type_name = kinds.TYPE_ENUM, f".{package}.{kind}Scope.{kind}"
            elif kind in schema:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".{package}.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
            if default:
                field.default_value = default

    classes = message_factory.GetMessages([file])
    return SimpleNamespace(**{name: classes[f"{package}.{name}"] for name in schema})
