"""What the passes assume of every kernel, checked on every sample."""

from unittest import mock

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


def is_unchanged(old, new):
    return old.shape == new.shape and (torch.equal(old, new) or ((old == new) | (old.isnan() & new.isnan())).all())


def checked(definition):
    def kernel(*inputs, **attrs):
        kept = [each for slot, each in zip(definition.inputs, inputs) if slot.name not in definition.updates.values()]
        before = [tensor.clone() for tensor in tensors_in(kept)]
        result = definition.kernel(*inputs, **attrs)
        for old, new in zip(before, tensors_in(kept)):
            assert is_unchanged(old, new), f"{definition.type} wrote to an input"
        outputs = [result] if len(definition.outputs) == 1 else result
        public = tensors_in([each for slot, each in zip(definition.outputs, outputs) if not slot.private])
        assert not any(tensor.requires_grad for tensor in public), f"{definition.type} leaks the tape"
        if not definition.view:
            assert not memory_of(public) & memory_of(tensors_in(kept)), f"{definition.type} is an undeclared view"
        return result

    return kernel


@pytest.mark.parametrize("family", harness.FAMILIES)
def test_kernels_keep_to_their_memory_and_to_the_device_of_the_run(family, mode, monkeypatch):
    monkeypatch.setattr("oarlock.runtime.plan.may_replay", lambda graph: False)  # a replay calls no kernel
    call, calls = codegen._Writer._call, []

    def call_checked(writer, node):
        calls.append(checked(node.definition))
        return writer._global("checked", calls[-1]) + "(" + call(writer, node).partition("(")[2]

    for name, sample in harness.samples_of(family).items():
        settings.configure(release=sample.release)
        with mock.patch.object(codegen._Writer, "_call", call_checked):
            expected = harness.observe(sample)
        with torch.device("meta"):  # a tensor made on the default device would have no values here
            assert harness.observe(sample) == expected, name
    assert calls
