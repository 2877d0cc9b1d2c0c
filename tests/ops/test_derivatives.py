"""First and second derivatives of the samples against finite differences, in double precision."""

import contextlib
import copy

import numpy as np
import pytest
from recorded import harness

from oarlock import settings
from oarlock.paddle import fluid

STEP = 1e-6


@contextlib.contextmanager
def as_release(release):
    previous = settings.current()
    settings.configure(release=release)
    try:
        yield
    finally:
        settings.switch(previous)


def in_double_precision(sample):
    sample = copy.deepcopy(sample)
    sample.build = as_release(sample.release)(sample.build)
    for feed in sample.feeds.values():
        feed.array = feed.array.astype("float64") if feed.array.dtype.kind == "f" else feed.array
    return sample


def check_along_a_direction(exe, sample, loss, variables):
    """Returns the gradients, once they have matched the loss's slope along one random direction."""
    feeds = {name: feed.array for name, feed in sample.feeds.items()}
    starts = {v.name: feeds[v.name] if v.name in feeds else np.array(harness.stored(v.name)) for v in variables}
    directions = {name: harness.generator(name).uniform(-1, 1, start.shape) for name, start in starts.items()}
    found = {
        v.name: gradient for v, gradient in zip(variables, fluid.gradients(loss, variables)) if gradient is not None
    }

    def run(step, fetch_list):
        moved = {name: (start + step * directions[name]).astype(start.dtype) for name, start in starts.items()}
        return exe.run(feed=moved | sample.feed(**moved), fetch_list=fetch_list)

    (ahead,), (behind,) = run(STEP, [loss]), run(-STEP, [loss])
    gradients = run(0, list(found.values()))
    slope = sum((gradient * directions[name]).sum() for name, gradient in zip(found, gradients))
    assert slope == pytest.approx(float(ahead - behind) / (2 * STEP), rel=1e-4, abs=1e-6)
    return list(found.values()), gradients


def differentiable_variables():
    return [v for v in fluid.default_main_program().list_vars() if not v.stop_gradient and (v.is_data or v.persistable)]


def applies(sample):
    """Whether it has double-precision inputs and outputs to differentiate."""
    if not sample.smooth:
        return False
    with in_double_precision(sample).built() as outputs:
        dtypes = {output.dtype.name for output in outputs if not output.stop_gradient}
        return dtypes == {"FP64"} and bool(differentiable_variables())


CASES = [
    (family, name) for family in harness.FAMILIES for name, each in harness.samples_of(family).items() if applies(each)
]


@pytest.mark.parametrize(("family", "name"), CASES)
def test_derivatives(family, name, exe, mode):
    sample = in_double_precision(harness.samples_of(family)[name])
    with sample.built() as outputs:
        exe.run(fluid.default_startup_program())
        values, variables = exe.run(feed=sample.feed(), fetch_list=outputs), differentiable_variables()
        for order in range(1, sample.orders + 1):
            loss = fluid.layers.square(harness.weighted_sum(outputs, values))
            outputs, values = check_along_a_direction(exe, sample, loss, variables)
            assert outputs, f"no derivative of order {order}"
