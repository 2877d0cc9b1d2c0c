"""What a profiler recorded, as files and as tables."""

import enum
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from google.protobuf import json_format, message, struct_pb2

from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import PathLike
from oarlock.runtime.probes import Timing
from oarlock.runtime.profiles import table
from oarlock.storage import folder
from oarlock.storage.source import Source

TracerEventType = enum.Enum(
    "TracerEventType",
    "Operator Dataloader ProfileStep Forward Backward Optimization PythonOp PythonUserDefined UserDefined",
)
SortedKeys = enum.Enum("SortedKeys", "CPUTotal CPUAvg CPUMax CPUMin GPUTotal GPUAvg GPUMax GPUMin", start=0)
SummaryView = enum.Enum(
    "SummaryView",
    "DeviceView OverView ModelView DistributedView KernelView OperatorView MemoryView MemoryManipulationView UDFView",
    start=0,
)

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_COLUMNS = {"Total": "total", "Avg": "ave", "Max": "max", "Min": "min"}
# The title of each kind of event, and the view that shows it.
_SECTIONS = {"ProfileStep": ("Step", SummaryView.OverView), "Operator": ("Operator", SummaryView.OperatorView)}
_OTHERS = ("Event", SummaryView.UDFView)


class Event(NamedTuple):
    """One entry of a timeline. The times are in seconds."""

    name: str
    kind: str
    start: float
    elapsed: float
    own: float  # without the body of a loop or a branch
    process: int
    thread: int
    details: Mapping[str, str]


class ProfilerResult:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.events = list(events)

    def save(self, path: PathLike, format: str = "json") -> None:
        """Writes a timeline for a trace viewer, or as "pb" a file for `load_profiler_result`."""
        if choice("format", format, "json", "pb") == "json":
            data = json.dumps({"traceEvents": list(map(_trace_event, self.events))}).encode()
        else:
            rows = struct_pb2.ListValue()
            rows.extend(list(each) for each in self.events)  # type: ignore[misc]  # the stubs lack lists and dicts
            data = rows.SerializeToString()
        folder.save_file(folder.as_prefix(path), lambda file: file.write(data))

    def tables(self, sorted_by: SortedKeys, by_thread: bool, unit: str, views: Collection[SummaryView]) -> str:
        scale = _PER_SECOND[choice("time_unit", unit, *_PER_SECOND)] / 1e3  # `table` multiplies by 1000
        sections: defaultdict[str, defaultdict[str, Timing]] = defaultdict(lambda: defaultdict(Timing))
        for event in self.events:
            title, view = _SECTIONS.get(event.kind, _OTHERS)
            if not views or view in views:
                title += f" in thread {event.thread}" * by_thread
                sections[title][event.kind if view is SummaryView.OverView else event.name].add(event.own * scale)
        shown = [table(timings, _COLUMNS[sorted_by.name[3:]], title) for title, timings in sections.items()]
        return "\n\n".join([f"Profiling Report: times in {unit}", *shown])


def _trace_event(event: Event) -> dict[str, object]:
    times = {"ts": event.start * 1e6, "dur": event.elapsed * 1e6}
    place = {"pid": event.process, "tid": event.thread}
    return {"name": event.name, "cat": event.kind, "ph": "X", **times, **place, "args": event.details}


def load_profiler_result(filename: PathLike) -> ProfilerResult:
    """Reads a profile that was exported as "pb".

    Differs: that format is oarlock's own, so Paddle's profiles cannot be read here, nor these there.
    """

    def read(source: Source) -> ProfilerResult:
        try:
            rows = json_format.MessageToDict(struct_pb2.ListValue.FromString(source.read(source.size)))
            events = list(map(Event._make, rows))
        except (message.DecodeError, TypeError, ValueError):
            events = []
        if not events:
            raise source.error("is not a profile that oarlock exported as 'pb'")
        return ProfilerResult(each._replace(process=int(each.process), thread=int(each.thread)) for each in events)

    return folder.read_file(folder.as_path(filename), read)
