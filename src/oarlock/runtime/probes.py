"""Lets a profiler or a checker stand between the executor and each kernel. With none active, nothing is wrapped."""

import functools
import os
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from oarlock.errors import RunError
from oarlock.ir.schema import OpDef
from oarlock.kernels.rows import SelectedRows
from oarlock.runtime.codegen import Code

Probe = Callable[[OpDef, Callable[[], Any]], Any]  # is given an operator and its call, and makes that call

active: list[Probe] = []


def switch(probe: Probe, on: bool) -> None:
    active[:] = [each for each in active if each is not probe] + [probe] * on


def watched(definition: OpDef, kernel: Callable[..., Any]) -> Callable[..., Any]:
    def run(*inputs: Any, **keywords: Any) -> Any:
        call = functools.partial(kernel, *inputs, **keywords)
        for probe in sorted(active, key=lambda each: not isinstance(each, Stopwatch)):
            call = functools.partial(probe, definition, call)
        return call()

    return run


def watched_function(code: Code) -> Callable[..., Any]:
    """The same generated code, with other globals."""

    def at_this_line(*inputs: Any, **keywords: Any) -> Any:
        definition = code.nodes[sys._getframe(1).f_lineno].definition
        return watched(definition, definition.kernel)(*inputs, **keywords)

    others: dict[int, Any] = {id(node.definition.kernel): at_this_line for node in code.nodes.values()}
    others |= {id(body.function): watched_function(body) for body in code.bodies}
    function = code.function
    namespace = {name: others.get(id(value), value) for name, value in function.__globals__.items()}
    return types.FunctionType(function.__code__, namespace, argdefs=function.__defaults__)


@dataclass
class Timing:
    calls: int = 0
    total: float = 0.0
    min: float = float("inf")
    max: float = 0.0

    @property
    def ave(self) -> float:
        return self.total / self.calls


class Stopwatch(threading.local):
    """Seconds by type of operator, for all threads. The time of a loop or a branch leaves out its body's."""

    def __init__(self, timings: dict[str, Timing]) -> None:
        self.timings, self._inside = timings, 0.0

    def __call__(self, definition: OpDef, call: Callable[[], Any]) -> Any:
        outside, self._inside, start = self._inside, 0.0, _now()
        try:
            return call()
        finally:
            elapsed = _now() - start
            own, self._inside = elapsed - self._inside, outside + elapsed
            timing = self.timings.setdefault(definition.type, Timing())
            timing.calls, timing.total = timing.calls + 1, timing.total + own
            timing.min, timing.max = min(timing.min, own), max(timing.max, own)


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def require_finite(definition: OpDef, call: Callable[[], Any]) -> Any:
    result = call()
    for slot, value in zip(definition.outputs, [result] if len(definition.outputs) == 1 else result):
        for tensor in () if slot.private else _floats(value):
            if not tensor.isfinite().all():
                found = "NaN" if tensor.isnan().any() else "infinity"
                raise RunError(f"FLAGS_check_nan_inf found {found} in {slot.name} of {definition.type}")
    return result


def _floats(value: Any) -> Iterator[Tensor]:
    for each in value if type(value) in (list, tuple) else [value]:
        tensor = each.values if isinstance(each, SelectedRows) else each
        if isinstance(tensor, Tensor) and tensor.is_floating_point():
            yield tensor


switch(require_finite, os.environ.get("FLAGS_check_nan_inf", "").lower() in ("1", "true"))  # noqa: SIM112
