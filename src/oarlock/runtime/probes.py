"""Probes wrap each kernel call, for the profiler and the NaN check. With none active, nothing is wrapped."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from oarlock.errors import RunError, Site, user_site
from oarlock.ir.dispatch import intercept
from oarlock.ir.schema import Kernel, OpDef
from oarlock.kernels.rows import SelectedRows
from oarlock.kernels.tensors import is_inexact
from oarlock.runtime.codegen import Code


class Call(NamedTuple):
    """One run of an operator."""

    definition: OpDef
    site: Site | None  # the line that made it; for a gradient, the line that made its forward operator
    inputs: Sequence[object]
    keywords: Mapping[str, object]
    wanted: Sequence[bool] | None  # for each output, whether it is kept. None: all are


class Located(dict[str, object]):
    """An eager operator's keywords with the user's line, which the tape thus keeps for its gradient."""

    def __init__(self, keywords: Mapping[str, object]) -> None:
        super().__init__(keywords)
        self.site = user_site()


Probe = Callable[[Call, Callable[[], object]], object]  # is given a call and a function that makes it

active: list[Probe] = []
lasting = False  # some probe stays until the process ends, so code may be compiled with the probes in it


def switch(probe: Probe, on: bool) -> None:
    active[:] = [each for each in active if each is not probe] + [probe] * on
    intercept("probes", bool(active))


def watched(definition: OpDef, kernel: Kernel, site: Site | None, wanted: Sequence[bool] | None = None) -> Kernel:
    def run(*inputs: object, **keywords: object) -> object:
        call, proceed = Call(definition, site, inputs, keywords, wanted), functools.partial(kernel, *inputs, **keywords)
        for probe in sorted(active, key=lambda each: not isinstance(each, Stopwatch)):
            proceed = functools.partial(probe, call, proceed)
        return proceed()

    return run


def watched_function(code: Code) -> Callable[..., list[Any]]:
    """Returns a copy of a generated function in which the active probes wrap each kernel."""

    def at_this_line(*inputs: object, **keywords: object) -> object:
        node = code.nodes[sys._getframe(1).f_lineno]
        site = node.source.site if node.source else None
        kernel = watched(node.spelling or node.definition, node.definition.kernel, site, node.wanted())
        return kernel(*inputs, **keywords)

    others: dict[int, object] = {id(node.definition.kernel): at_this_line for node in code.nodes.values()}
    others |= {id(body.function): watched_function(body) for body in code.bodies}
    return code.calling(others)


@dataclass
class Timing:
    calls: int = 0
    total: float = 0.0
    min: float = float("inf")
    max: float = 0.0

    @property
    def ave(self) -> float:
        return self.total / self.calls

    def add(self, seconds: float) -> None:
        self.calls, self.total = self.calls + 1, self.total + seconds
        self.min, self.max = min(self.min, seconds), max(self.max, seconds)


class Stopwatch(threading.local):
    """Seconds by type of operator, for all threads. The time of a loop or a branch leaves out its body's.

    `listener` hears of each call, with its start, its whole time and its own time.
    """

    def __init__(
        self, timings: dict[str, Timing], listener: Callable[[Call, float, float, float], None] | None = None
    ) -> None:
        self.timings, self._listener, self._inside = timings, listener, 0.0

    def __call__(self, call: Call, proceed: Callable[[], object]) -> object:
        outside, self._inside, start = self._inside, 0.0, _now()
        try:
            return proceed()
        finally:
            elapsed = _now() - start
            own, self._inside = elapsed - self._inside, outside + elapsed
            self.timings.setdefault(call.definition.type, Timing()).add(own)
            if self._listener:
                self._listener(call, start, elapsed, own)


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def require_finite(call: Call, proceed: Callable[[], object]) -> object:
    result = proceed()
    for slot, tensor in float_outputs(call.definition, result):
        if not tensor.isfinite().all():
            found = "NaN" if tensor.isnan().any() else "infinity"
            raise RunError(f"FLAGS_check_nan_inf found {found} in {slot} of {call.definition.type}")
    return result


def float_outputs(
    definition: OpDef, result: object, wanted: Sequence[bool] | None = None
) -> Iterator[tuple[str, Tensor]]:
    results = [result] if len(definition.outputs) == 1 else cast(Sequence[object], result)
    for at, (slot, value) in enumerate(zip(definition.outputs, results)):
        if not slot.private and (wanted is None or wanted[at]):
            yield from ((slot.name, tensor) for tensor in floats(value))


def _listed(value: object) -> Sequence[object]:
    return cast(Sequence[object], value) if type(value) in (list, tuple) else [value]


def floats(value: object) -> Iterator[Tensor]:
    for each in _listed(value):
        tensor = each.values if isinstance(each, SelectedRows) else each
        if isinstance(tensor, Tensor) and is_inexact(tensor):
            yield tensor


switch(require_finite, os.environ.get("FLAGS_check_nan_inf", "").lower() in ("1", "true"))  # noqa: SIM112
