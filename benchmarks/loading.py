"""Loads 100 MB and 1 GB of weights in each format, and prints the time and the peak memory above the idle process.

    python benchmarks/loading.py

It needs Linux and 1.5 GB of temporary space. Each load runs in a fresh process, with the files in the page cache.
A virtual machine can be twenty times slower to map pages that it has not used lately, which says nothing of the
loader, so as much memory is first touched and freed, and the best of three times counts.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from oarlock.paddle import fluid

FORMATS = ("separate", "combined", "pickle")
TENSOR_COUNTS = (1, 20)
SIZES = (10**8, 10**9)


def memory(field: str) -> int:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def act(action: str, kind: str, count: int, size: int, folder: str) -> None:
    for _ in range(count):
        fluid.layers.create_parameter([size // count // 4000, 1000], "float32")
    exe, program = fluid.Executor(fluid.CPUPlace()), fluid.default_main_program()
    str(program)  # loads protobuf, which is part of being idle
    if action == "save":
        exe.run(fluid.default_startup_program())
    else:
        np.ones(size + size // 2, np.uint8)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    idle, start = memory("VmRSS"), time.perf_counter()
    if kind == "pickle":
        getattr(fluid, action)(program, f"{folder}/model")
    else:
        getattr(fluid.io, f"{action}_persistables")(exe, folder, filename="weights" if kind == "combined" else None)
    print(time.perf_counter() - start, memory("VmHWM") - idle)


def measure(kind: str, count: int, size: int):
    with tempfile.TemporaryDirectory() as folder:
        commands = [
            [sys.executable, __file__, action, kind, str(count), str(size), folder]
            for action in ["save"] + ["load"] * 3
        ]
        loads = [list(map(float, subprocess.check_output(command).split())) for command in commands][1:]
    return min(seconds for seconds, _ in loads), max(peak for _, peak in loads)


if __name__ == "__main__":
    if sys.argv[1:]:
        act(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
    else:
        print("format    tensors  100 MB, s  1 GB, s  ratio  peak for 1 GB, GB")
        for kind in FORMATS:
            for count in TENSOR_COUNTS:
                (short, _), (long, peak) = (measure(kind, count, size) for size in SIZES)
                print(
                    f"{kind:9} {count:7} {short:10.3f} {long:8.3f} {long / short:6.1f} {peak / 1e9:18.2f}", flush=True
                )
