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
IN_V2 = ("lenet", "lstm")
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


def batches(workload: str, make):
    """An endless supply of make(inputs, labels), all made beforehand."""
    random = np.random.RandomState(0)
    return itertools.cycle([make(*draw(random, workload)) for _ in range(_BATCHES)])


def serve(step, workload: str, collate=lambda inputs: inputs) -> None:
    """Calls step(collate(inputs), labels), which returns the loss. Only the step is timed."""
    answer_requests(step, batches(workload, lambda inputs, labels: (collate(inputs), labels)))


def answer_requests(step, supply) -> None:
    losses = [0.0]
    for batch in timed(supply, losses):
        losses[0] = step(*batch)


def timed(supply, losses):
    """Hands out batches, and answers each line of standard input with the median time of one, and the peak memory."""
    for request in sys.stdin:
        yield next(supply)  # after a pause, the caches are cold and the threads asleep
        times, deadline = [], time.perf_counter() + float(request)
        while time.perf_counter() < deadline or len(times) < _FEWEST_STEPS:
            batch = next(supply)
            start = time.perf_counter()
            yield batch
            times.append(time.perf_counter() - start)
        if not np.isfinite(losses[0]):
            raise SystemExit(f"the loss is {losses[0]}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"seconds": statistics.median(times), "peak_bytes": peak}), flush=True)
