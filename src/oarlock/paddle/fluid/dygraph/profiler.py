"""Profiles everything that the thread runs, kernels included, into a file that `python -m pstats` reads."""

import cProfile
import marshal
import os

from oarlock.storage import folder

__all__ = ["start_gperf_profiler", "stop_gperf_profiler"]

_running: list[cProfile.Profile] = []


def start_gperf_profiler() -> None:
    """Starts profiling, unless it has already started."""
    if not _running:
        profile = cProfile.Profile()
        profile.enable()
        _running.append(profile)


def stop_gperf_profiler() -> None:
    """Stops profiling and writes the file that `FLAGS_tracer_profile_fname` names, by default `xxgperf`."""
    if _running:
        (profile := _running[0]).create_stats()
        path = folder.as_path(os.environ.get("FLAGS_tracer_profile_fname") or "xxgperf")  # noqa: SIM112
        folder.save_files(path.parent, {path.name: lambda file: marshal.dump(profile.stats, file)})
        _running.clear()
