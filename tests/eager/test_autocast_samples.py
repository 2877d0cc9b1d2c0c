"""The samples of every operator under autocast, in both modes, against what the real releases gave in float32."""

import copy

import numpy as np
import pytest
from eager.test_samples import CASES as EAGER_CASES
from eager.test_samples import build, inputs_of, parameters  # noqa: F401
from recorded import harness
from recorded.compare import expected_of

import oarlock
from oarlock import settings
from oarlock.ir.dispatch import call
from oarlock.ir.schema import REGISTRY
from oarlock.ir.types import VarType
from oarlock.paddle import fluid
from oarlock.paddle.fluid import dygraph

CASES = [(family, name) for family in harness.FAMILIES for name in harness.samples_of(family)]
# Rounding moves these inputs across a step.
NEEDS_EXACT_INPUTS = {
    ("nn.activation", "round"),
    ("math.elementwise", "max at an axis"),
    ("detection.proposals", "retinanet_target_assign"),
    ("detection.suppression", "multiclass_nms of several blocks"),
    ("optim.training", "a schedule in a test clone"),
}
# One weight's gradient is almost 0 here, and Adam takes a whole step whichever sign rounding gives it.
UNSTABLE = {("training a DynamicRNN", "final fc_0.w_1")}
TOLERANCE = 0.03  # of the largest value; bfloat16 keeps eight bits


def rounding_inputs(family, name, monkeypatch):
    """Few samples have a product in them. This gives the others inputs in low precision, as a product would."""
    sample = copy.copy(harness.samples_of(family)[name])
    settings.configure(release=sample.release)
    monkeypatch.setattr(REGISTRY["rnn_memory_helper"], "precision", "low")  # an identity that no sample calls

    def rounded(x):
        if x.dtype != VarType.FP32 or (family, name) in NEEDS_EXACT_INPUTS:
            return x
        result = call("rnn_memory_helper", {"X": x})
        result.stop_gradient = x.stop_gradient
        return result

    sample.build = lambda *inputs, build=sample.build: build(*map(rounded, inputs))
    return sample, expected_of(family)[name]


def assert_close(what, got, expected, least=1e-2):
    assert (got["dtype"], got["shape"], got["lod"]) == (expected["dtype"], expected["shape"], expected["lod"]), what
    scale = np.abs(np.nan_to_num(np.array(expected["values"], float), posinf=0, neginf=0)).max(initial=least)
    np.testing.assert_allclose(got["values"], expected["values"], atol=TOLERANCE * scale, err_msg=what)


@pytest.mark.parametrize(("family", "name"), CASES)
def test_in_a_program(family, name, monkeypatch):
    sample, expected = rounding_inputs(family, name, monkeypatch)
    with oarlock.autocast("bfloat16"):
        got = harness.observe(sample)
    assert sorted(got) == sorted(expected)
    for what in expected:
        if "values" in expected[what] and (name, what) not in UNSTABLE:
            # What training leaves is often a small difference between terms of about 1.
            assert_close(what, got[what], expected[what], least=1 if sample.steps > 1 else 1e-2)


@pytest.mark.parametrize(("family", "name"), EAGER_CASES)
def test_eagerly(family, name, parameters, monkeypatch):  # noqa: F811
    sample, expected = rounding_inputs(family, name, monkeypatch)
    with dygraph.guard(fluid.CPUPlace()), oarlock.autocast("bfloat16"):
        inputs = inputs_of(sample)
        outputs = build(sample.build, inputs)
        for position, output in enumerate(outputs):
            what = f"run 0 output {position}"
            assert_close(what, harness.describe(output.value().get_tensor()), expected[what])
        gradients = [what for what in expected if what.endswith("@GRAD")]
        if gradients:
            harness.weighted_sum(outputs, [output.numpy() for output in outputs]).backward()
        for what in gradients:
            tensor = (inputs | parameters)[what.removesuffix("@GRAD")]
            found = tensor._grad_ivar()
            found = fluid.layers.zeros_like(tensor) if found is None else found
            assert found.dtype == tensor.dtype
            assert_close(what, dict(harness.describe(found.value().get_tensor()), lod=[]), expected[what])
