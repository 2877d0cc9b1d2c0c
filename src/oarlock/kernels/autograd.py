"""Switches torch's autograd layers off for a compiled program, and back on for the kernels that use the tape.

Even when no tensor needs a gradient, those layers cost about a microsecond for each operator. `inference_mode` skips
them too, but the tensors that it makes can never be taped or updated afterwards.
"""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import torch

Guard = Callable[[], contextlib.AbstractContextManager[object]]


def _probe() -> tuple[Guard, Guard]:
    try:
        included, excluded = torch._C._dispatch_tls_local_include_set, torch._C._dispatch_tls_local_exclude_set
        skip, usual = torch._C._AutoDispatchBelowADInplaceOrView, excluded()
        with skip():
            autograd_keys = excluded() - usual

        def restore() -> AbstractContextManager[object]:
            # The other keys stay as they are now: one of them shows the calls to the trace of a replay.
            return torch._C._ForceDispatchKeyGuard(included(), excluded() - autograd_keys)

        x = torch.ones(1, device="cpu", requires_grad=True)
        with torch.enable_grad(), skip():
            skipped = x * 2
            with restore():
                recorded = x * 2
        if recorded.requires_grad and not skipped.requires_grad:
            return skip, restore
    except (AttributeError, RuntimeError, TypeError):
        pass
    return contextlib.nullcontext, contextlib.nullcontext


untaped, _restore = _probe()


@contextlib.contextmanager
def taped() -> Iterator[None]:
    with _restore(), torch.enable_grad():
        yield
