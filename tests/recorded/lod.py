"""Runs samples with a LoD on their feeds, and notes only what becomes of it."""

import copy

from recorded import harness
from recorded.harness import fluid

DENSE_FAMILIES = [
    *("loss.classification", "math.elementwise", "math.matrix", "math.reduction", "sequence.units"),
    *("nn.activation", "nn.convolution", "nn.normalization"),
    *(f"tensor.{name}" for name in ("creation", "gather", "joining", "padding", "repetition", "reshape", "slicing")),
]
FAMILIES = [*DENSE_FAMILIES, "sequence.rows"]


def with_lod(sample, positions):
    """Each row is a sequence. Every other feed gets a second level, to show whose LoD an output has."""
    sample = copy.deepcopy(sample)
    for position, feed in enumerate(sample.feeds.values()):
        if position in positions and not feed.lengths:
            rows = len(feed.array)
            feed.lengths = [[rows]] * (position % 2) + [[1] * rows]
    return sample


def samples():
    """{name: sample}. Samples of sequences have their own LoD, and are taken as they are."""
    found = {}
    everything = [(family, *each) for family in FAMILIES for each in harness.samples_of(family).items()]
    for family, name, sample in everything:
        if not sample.feeds or sample.steps > 1 or sample.release != "1.8":
            continue
        if family not in DENSE_FAMILIES:
            found[f"{family}/{name}"] = sample
            continue
        found[f"{family}/{name}/all"] = with_lod(sample, range(len(sample.feeds)))
        if len(sample.feeds) > 1:
            found[f"{family}/{name}/second"] = with_lod(sample, [1])
    return found


def observe(sample):
    """For each output, its declared lod_level and its LoD, or the name of the feed with the same one."""
    with sample.built() as outputs:
        executor, feed = fluid.Executor(fluid.CPUPlace()), sample.feed()
        executor.run(fluid.default_startup_program())
        results = executor.run(feed=feed, fetch_list=outputs, return_numpy=False)
        return [[output.lod_level, _named(result, feed)] for output, result in zip(outputs, results)]


def _named(result, feed):
    """Paddle leaves some outputs a LoD that no longer fits their rows, which counts as none."""
    lod = result.lod()
    if not lod or lod[-1][-1] != result.shape()[0]:
        return None
    return next((name for name, tensor in feed.items() if tensor.lod() == lod), lod)
