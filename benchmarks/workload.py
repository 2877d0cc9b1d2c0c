"""What the fluid script and its PyTorch twin share: the data, and how a step is timed."""

import argparse
import json
import resource
import statistics
import sys
import time

import numpy as np

# name: (batch size, shape of one image)
WORKLOADS = {"mlp": (64, (784,)), "lenet": (64, (1, 28, 28)), "resnet20": (32, (3, 32, 32))}
_BATCHES = 64
_WARM_UP_STEPS = 5


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=3.0)
    return parser.parse_args()


def measure(step, args: argparse.Namespace) -> None:
    """Calls step(images, labels), which returns the loss, and prints the median time and the peak memory as JSON."""
    batch, shape = WORKLOADS[args.workload]
    random = np.random.RandomState(0)
    data = [
        (random.uniform(-1, 1, (batch, *shape)).astype("float32"), random.randint(10, size=(batch, 1)).astype("int64"))
        for _ in range(_BATCHES)
    ]
    for images, labels in data[:_WARM_UP_STEPS]:
        step(images, labels)
    times, deadline = [], time.perf_counter() + args.seconds
    while time.perf_counter() < deadline or len(times) < _WARM_UP_STEPS:
        start = time.perf_counter()
        loss = step(*data[len(times) % _BATCHES])
        times.append(time.perf_counter() - start)
    if not np.isfinite(loss):
        raise SystemExit(f"the loss is {loss}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"seconds": statistics.median(times), "peak_bytes": peak}))
