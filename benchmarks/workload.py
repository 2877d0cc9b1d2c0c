"""What the fluid script and its PyTorch twin share: the data, and how a step is timed."""

import argparse
import itertools
import json
import resource
import statistics
import sys
import time

import numpy as np

# name: (batch size, shape of one image)
WORKLOADS = {
    "mlp": (64, (784,)),
    "lenet": (64, (1, 28, 28)),
    "resnet20": (32, (3, 32, 32)),
    "resnet18": (1, (3, 224, 224)),
    "lstm": (64, None),
    "loop": (64, None),
}
PREDICTING = ("resnet18",)  # the others train
EAGER = ("mlp", "lenet", "resnet20")  # these have a dygraph form too
VOCABULARY, WIDTH, SHORTEST, LONGEST = 5000, 128, 10, 200
_BATCHES = 64
_FEWEST_STEPS = 3


def chosen() -> str:
    parser = argparse.ArgumentParser(description="Each line of standard input asks for that many seconds of steps.")
    parser.add_argument("workload", choices=WORKLOADS)
    return parser.parse_args().workload


def draw(random, workload: str):
    """Inputs and labels. The inputs are images, or a list of sentences."""
    batch, shape = WORKLOADS[workload]
    if shape is None:
        lengths = random.randint(SHORTEST, LONGEST + 1, batch)
        inputs = [random.randint(VOCABULARY, size=length).astype("int64") for length in lengths]
    else:
        inputs = random.uniform(-1, 1, (batch, *shape)).astype("float32")
    return inputs, random.randint(10, size=(batch, 1)).astype("int64")


def serve(step, workload: str, collate=lambda inputs: inputs) -> None:
    """Calls step(collate(inputs), labels), which returns the loss. Only the step is timed."""
    random = np.random.RandomState(0)
    drawn = (draw(random, workload) for _ in range(_BATCHES))
    batches = itertools.cycle((collate(inputs), labels) for inputs, labels in drawn)
    for _ in range(_BATCHES):
        next(batches)
    answer_requests(step, batches)


def answer_requests(step, batches) -> None:
    """Answers each line of standard input with the median time of a step, and the peak memory."""
    for request in sys.stdin:
        step(*next(batches))  # after a pause, the caches are cold and the threads asleep
        times, deadline = [], time.perf_counter() + float(request)
        while time.perf_counter() < deadline or len(times) < _FEWEST_STEPS:
            batch = next(batches)
            start = time.perf_counter()
            loss = step(*batch)
            times.append(time.perf_counter() - start)
        if not np.isfinite(loss):
            raise SystemExit(f"the loss is {loss}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"seconds": statistics.median(times), "peak_bytes": peak}), flush=True)
