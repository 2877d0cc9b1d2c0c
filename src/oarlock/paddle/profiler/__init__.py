"""`paddle.profiler`: a timeline and tables of the operators that ran, and of the blocks that the user marked."""

from oarlock.paddle.profiler._result import SortedKeys, SummaryView, TracerEventType, load_profiler_result
from oarlock.paddle.profiler._schedule import ProfilerState, make_scheduler
from oarlock.paddle.profiler.profiler import Profiler, ProfilerTarget, export_chrome_tracing, export_protobuf
from oarlock.paddle.profiler.utils import RecordEvent

__all__ = [
    "Profiler", "ProfilerState", "ProfilerTarget", "RecordEvent", "SortedKeys", "SummaryView", "export_chrome_tracing",
    "export_protobuf", "load_profiler_result", "make_scheduler",
]  # fmt: skip
