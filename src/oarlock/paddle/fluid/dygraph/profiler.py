"""A profile of everything that the thread runs, kernels included, which `python -m pstats` reads."""

import cProfile
import marshal
import os

from oarlock.storage import folder

__all__ = ["start_gperf_profiler", "stop_gperf_profiler"]

_running: list[cProfile.Profile] = []


def start_gperf_profiler() -> None:
    """Does nothing if a profile is already being taken."""
    if not _running:
        profile = cProfile.Profile()
        profile.enable()
        _running.append(profile)


def stop_gperf_profiler() -> None:
    """Writes the file that the environment names in `FLAGS_tracer_profile_fname`, by default `xxgperf`."""
    if _running:
        (profile := _running[0]).create_stats()
        path = folder.as_path(os.environ.get("FLAGS_tracer_profile_fname") or "xxgperf")  # noqa: SIM112
        folder.save_files(path.parent, {path.name: lambda file: marshal.dump(profile.stats, file)})
        _running.clear()
