"""Streams and events. All work is queued on one stream, in the program's order, so every wait is already met."""

import contextlib
import time
from collections.abc import Iterator

from oarlock.errors import RunError
from oarlock.frontend.places import CUDAPlace, Place, device_of, get_device, place_named
from oarlock.runtime import gpus

Device = Place | str | int | None


def place_of(device: Device) -> Place:
    return CUDAPlace(device) if isinstance(device, int) else place_named(device or get_device())


def synchronize(device: Device = None) -> None:
    """Waits until the device has finished its work."""
    gpus.synchronize(device_of(place_of(device)))


class Event:
    """A point in a stream.

    Differs: recording it waits for the device, and it works on a CPU too.
    """

    def __init__(
        self, device: Device = None, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self.device = place_of(device)
        self._time: float | None = None

    def record(self, stream: "Stream | None" = None) -> None:
        synchronize(stream.device if stream else self.device)
        self._time = time.perf_counter()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        """Returns at once, since `record` has waited."""

    def elapsed_time(self, end_event: "Event") -> float:
        """Returns the milliseconds from this event to another."""
        if self._time is None or end_event._time is None:
            raise RunError("elapsed_time needs two events that have been recorded")
        return (end_event._time - self._time) * 1000


class Stream:
    """A queue of work on a device.

    Differs: the work of different streams does not overlap, and a CPU has streams too.
    """

    def __init__(self, device: Device = None, priority: int = 2, stream_base: object = None) -> None:
        self.device = self.place = place_of(device)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event(self.device)
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.synchronize()

    def wait_stream(self, stream: "Stream") -> None:
        stream.synchronize()

    def synchronize(self) -> None:
        synchronize(self.device)

    def query(self) -> bool:
        self.synchronize()
        return True


_current: dict[str, Stream] = {}


def current_stream(device: Device = None) -> Stream:
    place = place_of(device)
    return _current.setdefault(device_of(place), Stream(place))


def set_stream(stream: Stream) -> Stream:
    """Makes a stream the current one of its device, and returns the one before it."""
    before, _current[device_of(stream.device)] = current_stream(stream.device), stream
    return before


@contextlib.contextmanager
def stream_guard(stream: Stream | None = None) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        if stream is not None:
            restore.callback(set_stream, set_stream(stream))
        yield
