"""Switches torch's autograd layers off for a compiled program, and back on for the kernels that use the tape.

Even when no tensor needs a gradient, those layers cost about a microsecond for each operator. `inference_mode` skips
them too, but the tensors that it makes can never be taped or updated afterwards.
"""

import contextlib
from collections.abc import Callable, Iterator

import torch

Guard = Callable[[], contextlib.AbstractContextManager[object]]


def _probe() -> tuple[Guard, Guard]:
    try:
        usual = torch._C._dispatch_tls_local_include_set(), torch._C._dispatch_tls_local_exclude_set()
        skip, restore = torch._C._AutoDispatchBelowADInplaceOrView, lambda: torch._C._ForceDispatchKeyGuard(*usual)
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
