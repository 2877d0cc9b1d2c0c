"""The profiler, and the functions that save what it records."""

import datetime
import enum
import os
import socket
import time
from collections.abc import Callable, Iterable, Sequence

from oarlock.errors import UnsupportedError, warn
from oarlock.ir.aliases import OneOrMany, PathLike
from oarlock.paddle.profiler._result import ProfilerResult, SortedKeys, SummaryView, TracerEventType
from oarlock.paddle.profiler._schedule import ProfilerState, Scheduler, make_scheduler
from oarlock.paddle.profiler.utils import RecordEvent, event_here, recordings
from oarlock.runtime import probes

Handler = Callable[["Profiler"], object]


class ProfilerTarget(enum.Enum):
    CPU = 0
    GPU = 1
    XPU = MLU = 2
    CUSTOM_DEVICE = 3


def export_chrome_tracing(dir_name: PathLike, worker_name: str | None = None) -> Handler:
    """Returns a function for `on_trace_ready` that writes each recording to a new timeline in the folder."""
    return _exporter(dir_name, worker_name, "json")


def export_protobuf(dir_name: PathLike, worker_name: str | None = None) -> Handler:
    """Returns a function for `on_trace_ready` that writes each recording for `load_profiler_result`."""
    return _exporter(dir_name, worker_name, "pb")


def _exporter(dir_name: PathLike, worker_name: str | None, format: str) -> Handler:
    def export(profiler: Profiler) -> None:
        worker, now = worker_name or f"host_{socket.gethostname()}pid_{os.getpid()}", datetime.datetime.now()
        name = f"{worker}_time_{now:%Y_%m_%d_%H_%M_%S_%f}.paddle_trace.{format}"
        profiler.export(os.path.join(dir_name, name), format)

    return export


def _as_scheduler(scheduler: Scheduler | Sequence[int] | None) -> Scheduler:
    if isinstance(scheduler, Sequence):
        first, end = max(scheduler[0], 0), scheduler[1]
        return make_scheduler(closed=max(first - 1, 0), ready=min(first, 1), record=end - first, repeat=1)
    return scheduler or (lambda step: ProfilerState.RECORD)


class Profiler:
    """Records the steps that `scheduler` picks: a function, or the first step and the one after the last.

    `on_trace_ready` is called after each recording, and by default writes a timeline in `profiler_log`.

    Differs: it times whole operators, after fusion and on whichever device they run, so `targets` changes nothing. It
    does not measure memory, FLOPs or a loader's share of a step.

    Raises: for `emit_nvtx`.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | Sequence[int] | None = None,
        on_trace_ready: Handler | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        if emit_nvtx:
            raise UnsupportedError("oarlock's profiler emits no NVTX ranges")
        if profile_memory or with_flops:
            warn("the profile will have times only, and neither memory nor FLOPs")
        self.targets, self.record_shapes, self.timer_only = set(targets or ()), record_shapes, timer_only
        self.scheduler = _as_scheduler(scheduler)
        self.on_trace_ready = on_trace_ready or export_chrome_tracing("profiler_log")
        self.step_num, self.current_state = 0, self.scheduler(0)
        self.profiler_result: ProfilerResult | None = None
        self._recording: ProfilerResult | None = None
        self._stopwatch = probes.Stopwatch({}, self._note)
        self._step_event = RecordEvent("")
        self._step_start = time.perf_counter()
        self._steps: list[tuple[float, int | None]] = []  # seconds and samples
        self._reported = 0  # how many of them `step_info` has covered

    def __enter__(self) -> "Profiler":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self._begin_step()

    def step(self, num_samples: int | None = None) -> None:
        """Ends a step and begins the next."""
        self._steps.append((time.perf_counter() - self._step_start, num_samples))
        self._step_event.end()
        self.step_num += 1
        ended, self.current_state = self.current_state, self.scheduler(self.step_num)
        if ended is ProfilerState.RECORD_AND_RETURN or not self._wants_recording():
            self._finish_recording()
        self._begin_step()

    def stop(self) -> None:
        self._step_event.end()
        self._finish_recording()
        if self._steps:
            print(f"Over {len(self._steps)} steps:{_speed(self._steps, 'samples')}")

    def step_info(self, unit: str | None = None) -> str:
        """Describes the speed of the steps since the last call. `unit` names what `num_samples` counts."""
        steps, self._reported = self._steps[self._reported :], len(self._steps)
        return _speed(steps, unit or "samples") if steps else ""

    def export(self, path: PathLike = "", format: str = "json") -> None:
        """Writes the last recording, if there is one."""
        if self.profiler_result:
            self.profiler_result.save(path, format)

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: OneOrMany[SummaryView] | None = None,
    ) -> None:
        """Prints tables of the last recording's steps, operators and marked blocks."""
        if self.profiler_result:
            chosen = [views] if isinstance(views, SummaryView) else list(views or ())
            print(self.profiler_result.tables(sorted_by, thread_sep, time_unit, chosen))

    def _wants_recording(self) -> bool:
        return not self.timer_only and self.current_state in (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)

    def _begin_step(self) -> None:
        if self._recording is None and self._wants_recording():
            self._recording = ProfilerResult()
            recordings.append(self._recording)
            probes.switch(self._stopwatch, True)
        self._step_event = RecordEvent(f"ProfileStep#{self.step_num}", TracerEventType.ProfileStep)
        self._step_event.begin()
        self._step_start = time.perf_counter()

    def _finish_recording(self) -> None:
        if self._recording is not None:
            probes.switch(self._stopwatch, False)
            recordings.remove(self._recording)
            self.profiler_result, self._recording = self._recording, None
            self.on_trace_ready(self)

    def _note(self, call: probes.Call, start: float, elapsed: float, own: float) -> None:
        details = {"line": str(call.site)} if call.site else {}
        if self.record_shapes:
            details["input_shapes"] = str([list(each.shape) for each in call.inputs if hasattr(each, "shape")])
        if self._recording is not None:
            self._recording.events.append(event_here(call.definition.type, "Operator", start, elapsed, own, details))


def _speed(steps: Sequence[tuple[float, int | None]], unit: str) -> str:
    seconds, samples = sum(each for each, _ in steps), sum(each or 0 for _, each in steps)
    rate = (samples or len(steps)) / (seconds or 1)
    return f" batch_cost: {seconds / len(steps):.5f} s ips: {rate:.3f} {unit if samples else 'steps'}/s"
