"""Tables of times, and the profile of a whole process."""

import json
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from oarlock.errors import Site
from oarlock.runtime.probes import Call, Stopwatch, Timing

TIMES = ("total", "min", "max", "ave")
MOST_ROWS = 15
MOST_EVENTS = 500_000  # about 80 MB of JSON, which a trace viewer still opens
_WIDEST_LINE = 60


def cells(name: str, timing: Timing) -> list[str]:
    return [name, str(timing.calls), *(f"{getattr(timing, each) * 1000:.4f}" for each in TIMES)]


def heading(timings: Mapping[str, Timing]) -> str:
    return f"Profiling Report: {sum(each.total for each in timings.values()) * 1000:.4f} ms in operators; times in ms"


def table(timings: Mapping[str, Timing], key: str, title: str = "Event", most: int | None = None) -> str:
    """Formats timings as a table, largest first. The rows after the first `most` are added up in one."""
    total = sum(each.total for each in timings.values())
    ordered = sorted(timings.items(), key=lambda item: -getattr(item[1], key, 0))
    if most is not None and len(rest := [each for _, each in ordered[most:]]) > 1:
        calls, totals, least, greatest = zip(*((each.calls, each.total, each.min, each.max) for each in rest))
        ordered[most:] = [(f"({len(rest)} others)", Timing(sum(calls), sum(totals), min(least), max(greatest)))]
    rows = [[title, "Calls", "Total", "Min.", "Max.", "Ave.", "Ratio."]]
    rows += [[*cells(name, each), f"{each.total / (total or 1):.4f}"] for name, each in ordered]
    width = max(len(row[0]) for row in rows)
    return "\n".join(name.ljust(width) + "".join(f" {cell:>11}" for cell in others) for name, *others in rows)


class Profile:
    """Profiles a whole process. One other than `owner` reports only if it ran operators, and to its own file."""

    def __init__(self, prints: bool, timeline: str | None, owner: int) -> None:
        self._prints, self._timeline, self._owner = prints, timeline, owner
        self.stopwatch = Stopwatch({}, self._note)
        self.clear()

    def clear(self) -> None:
        self.stopwatch.timings.clear()
        self._by_site: defaultdict[Site | None, Timing] = defaultdict(Timing)
        self._events: list[tuple[str, Site | None, float, float, int]] = []
        self._start = time.perf_counter()

    def _note(self, call: Call, start: float, elapsed: float, own: float) -> None:
        self._by_site[call.site].add(own)
        if self._timeline and len(self._events) < MOST_EVENTS:
            self._events.append((call.definition.type, call.site, start, elapsed, threading.get_native_id()))

    def finish(self) -> None:
        is_owner = os.getpid() == self._owner
        if not (is_owner or self._by_site):
            return
        said = [self._report("" if is_owner else f" in process {os.getpid()}")] if self._prints else []
        if self._timeline:
            path = Path(self._timeline)
            said.append(self._write_timeline(path if is_owner else path.with_stem(f"{path.stem}.{os.getpid()}")))
        print(*said, sep="\n\n", file=sys.stderr)

    def _report(self, where: str) -> str:
        by_type = dict(self.stopwatch.timings)  # other threads may still be running
        if not by_type:
            return "oarlock: no operator ran, so there is no profile"
        by_line = {_label(site): timing for site, timing in list(self._by_site.items())}
        whole = (time.perf_counter() - self._start) * 1000
        return "\n\n".join([
            f"\n{heading(by_type)}\n{whole:.0f} ms have passed{where} since `import paddle`",
            table(by_type, "total", "Operator", MOST_ROWS),
            table(by_line, "total", "Line, with its gradients", MOST_ROWS),
        ])  # fmt: skip

    def _write_timeline(self, path: Path) -> str:
        try:
            with path.open("w", encoding="ascii") as file:
                file.write('{"traceEvents": [')
                file.writelines(
                    f"{',' * bool(at)}\n{json.dumps(each)}" for at, each in enumerate(self._timeline_events())
                )
                file.write("\n]}\n")
        except OSError as error:
            return f"oarlock: the trace was not saved to {path}: {error.strerror}"
        count, calls = len(self._events), sum(each.calls for each in list(self._by_site.values()))
        which = f"the first {count:,} of {calls:,}" if count == MOST_EVENTS < calls else f"{count:,}"
        return f"oarlock: wrote {which} calls to {path}; open it in ui.perfetto.dev or chrome://tracing"

    def _timeline_events(self) -> Iterator[dict[str, object]]:
        arguments = {site: {"line": str(site)} if site else {} for site in list(self._by_site)}
        for name, site, start, elapsed, thread in self._events[:]:
            times = {"ts": round((start - self._start) * 1e6, 3), "dur": round(elapsed * 1e6, 3)}
            yield {"name": name, "ph": "X", **times, "pid": os.getpid(), "tid": thread, "args": arguments.get(site, {})}


def _label(site: Site | None) -> str:
    if site is None:
        return "(no line: a loaded model, or oarlock's own)"
    room = max(_WIDEST_LINE - len(str(site)), 20)
    return f"{site}  {site.source if len(site.source) <= room else site.source[: room - 3] + '...'}"
