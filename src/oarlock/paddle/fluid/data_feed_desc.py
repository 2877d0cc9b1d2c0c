"""The description of a dataset's slots, in protobuf's text format."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oarlock.errors import ArgumentError, FormatError, MissingFileError
from oarlock.ir.protobuf import message_classes

__all__ = ["DataFeedDesc"]

_MESSAGES = {
    "Slot": [
        (1, "name", "string!"),
        (2, "type", "string!"),
        (3, "is_dense", "bool"),
        (4, "is_used", "bool"),
        (5, "shape", "int32*"),
    ],
    "MultiSlotDesc": [(1, "slots", "Slot*")],
    "DataFeedDesc": [
        (1, "name", "string"),
        (2, "batch_size", "int32"),
        (3, "multi_slot_desc", "MultiSlotDesc"),
        (4, "pipe_command", "string"),
        (5, "thread_num", "int32"),
        (6, "rank_offset", "string"),
        (7, "pv_batch_size", "int32"),
    ],
}
_classes = functools.cache(lambda: message_classes(_MESSAGES, {}))


def new_description(**fields: Any) -> Any:
    return _classes().DataFeedDesc(pipe_command="cat", **fields)


class DataFeedDesc:
    def __init__(self, proto_file: str) -> None:
        from google.protobuf import text_format

        self.proto_desc = new_description()
        try:
            text_format.Merge(Path(proto_file).read_text("utf-8-sig"), self.proto_desc)
        except OSError as error:
            raise MissingFileError(f"cannot read '{proto_file}': {error.strerror}") from None
        except (text_format.ParseError, UnicodeError) as error:
            raise FormatError(f"'{proto_file}' is not a DataFeedDesc: {error}") from None

    def set_batch_size(self, batch_size: int) -> None:
        self.proto_desc.batch_size = batch_size

    def set_dense_slots(self, dense_slots_name: Iterable[str]) -> None:
        for slot in self._slots(dense_slots_name):
            slot.is_dense = True

    def set_use_slots(self, use_slots_name: Iterable[str]) -> None:
        for slot in self._slots(use_slots_name):
            slot.is_used = True

    def desc(self) -> str:
        return str(self.proto_desc)

    def _slots(self, names: Iterable[str]) -> list[Any]:
        known = {slot.name: slot for slot in self.proto_desc.multi_slot_desc.slots}
        try:
            return [known[name] for name in names]
        except KeyError as error:
            raise ArgumentError(f"there is no slot {error}; the file has {', '.join(known) or 'none'}") from None
