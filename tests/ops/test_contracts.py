"""What the passes assume of every kernel, checked on every sample."""

import pytest
import torch
from recorded import harness

from oarlock import settings
from oarlock.runtime import codegen


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    return [tensor for item in value for tensor in tensors_in(item)] if isinstance(value, (list, tuple)) else []


def memory_of(tensors):
    return {tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()}


def checked(definition):
    def kernel(*inputs, **attrs):
        kept = [each for slot, each in zip(definition.inputs, inputs) if slot.name not in definition.updates.values()]
        before = [tensor.clone() for tensor in tensors_in(kept)]
        result = definition.kernel(*inputs, **attrs)
        for old, new in zip(before, tensors_in(kept)):
            torch.testing.assert_close(
                new, old, rtol=0, atol=0, equal_nan=True, msg=f"{definition.type} wrote to an input"
            )
        outputs = [result] if len(definition.outputs) == 1 else result
        public = tensors_in([each for slot, each in zip(definition.outputs, outputs) if not slot.private])
        assert not any(tensor.requires_grad for tensor in public), f"{definition.type} leaks the tape"
        if not definition.view:
            assert not memory_of(public) & memory_of(tensors_in(kept)), f"{definition.type} is an undeclared view"
        return result

    return kernel


@pytest.mark.parametrize("family", harness.FAMILIES)
def test_kernels_write_and_share_only_what_they_declare(family, mode, monkeypatch):
    call, calls = codegen._Writer._call, []

    def call_checked(writer, node):
        calls.append(checked(node.definition))
        return writer._global("checked", calls[-1]) + "(" + call(writer, node).partition("(")[2]

    monkeypatch.setattr(codegen._Writer, "_call", call_checked)
    for sample in harness.samples_of(family).values():
        settings.configure(release=sample.release)
        harness.observe(sample)
    assert calls


@pytest.mark.parametrize("family", harness.FAMILIES)
def test_kernels_make_tensors_on_the_device_of_the_run(family, mode):
    """A tensor made on the default device would have no values here."""
    for sample in harness.samples_of(family).values():
        settings.configure(release=sample.release)
        expected = harness.observe(sample)
        with torch.device("meta"):
            assert harness.observe(sample) == expected
