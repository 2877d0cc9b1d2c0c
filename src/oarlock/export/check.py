"""Checks that ONNX Runtime gives the same results for an exported model as oarlock does."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from oarlock.errors import RunError

Case = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]  # inputs, and the outputs that oarlock gives for them

TOLERANCE = 1e-4
# A last digit can move a value to the next level, and later layers spread that. So this is of the root mean square.
INT8_TOLERANCE = 0.05
_NEGLIGIBLE = 1e-5
_ADVICE = "Nothing was written. To write the file regardless, pass check=False, or --no-check."


def largest_difference(model: bytes, cases: Iterable[Case], rounds: bool) -> float | None:
    """Returns the largest difference, or raises if it is too large.

    `rounds` says that the model quantizes activations.
    """
    session, outputs = _session_for(model), defaultdict[str, _Differences](_Differences)
    for inputs, expected in cases:
        feed = "The feeds were " + ", ".join(f"{name} {list(x.shape)}" for name, x in inputs.items()) + "."
        for name, got in _run(session, inputs, feed).items():
            wanted = expected.get(name, np.zeros(0, np.int64))  # the lengths of rows that have no LoD
            if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
                shown = [f"{each.dtype}{list(each.shape)}" for each in (got, wanted)]
                raise RunError(f"'{name}' is {shown[0]} in ONNX Runtime, but {shown[1]} in oarlock", feed, _ADVICE)
            outputs[name].add(got, wanted, feed)
    return max((each.judged(name, rounds) for name, each in outputs.items()), default=None)


class _Differences:
    """Collects the differences in one output, over all the cases."""

    def __init__(self) -> None:
        self.largest = self.magnitude = 0.0
        self.wrong = self.integers = 0
        self.powers: list[list[float]] = []  # of the error and of the values, in each case
        self.feed = ""

    def add(self, got: np.ndarray, expected: np.ndarray, feed: str) -> None:
        differs = got != expected
        if expected.dtype.kind != "f":
            self.wrong, self.integers = self.wrong + int(differs.sum()), self.integers + got.size
            self.feed = feed if differs.any() else self.feed
            return
        differs &= ~(np.isnan(got) & np.isnan(expected))
        errors = np.fmin(np.abs(got[differs].astype(np.float64) - expected[differs]), np.inf)
        sizes = np.abs(expected[np.isfinite(expected)]).astype(np.float64)
        self.magnitude = max(self.magnitude, sizes.max(initial=0))
        self.powers.append([np.square(each).sum() / max(got.size, 1) for each in (errors, sizes)])
        if errors.max(initial=0) > self.largest:
            self.largest, self.feed = errors.max(), feed

    def judged(self, name: str, rounds: bool) -> float:
        """The largest, in units of the largest magnitude if that is over 1. For integers, the share that differs."""
        error, size = np.sqrt(np.mean(self.powers, 0)) if rounds and self.powers else (self.largest, self.magnitude)
        if self.wrong > (math.ceil(self.integers * INT8_TOLERANCE) if rounds else 0):
            problem = f"in {self.wrong} of the {self.integers} values of '{name}'"
        elif error > size * (INT8_TOLERANCE if rounds else TOLERANCE) + _NEGLIGIBLE:
            problem = f"by {self.largest:.2g} in '{name}', whose values reach {self.magnitude:.2g}"
        else:
            return float(self.wrong / self.integers if self.integers else self.largest / max(self.magnitude, 1))
        raise RunError(f"ONNX Runtime and oarlock differ {problem}", self.feed, _ADVICE)


def _session_for(model: bytes) -> Any:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its exceptions have no base of their own
        raise RunError("ONNX Runtime cannot load the exported model", str(error), _ADVICE) from None


def _run(session: Any, inputs: Mapping[str, np.ndarray], feed: str) -> dict[str, np.ndarray]:
    try:
        return dict(zip((each.name for each in session.get_outputs()), session.run(None, dict(inputs))))
    except Exception as error:
        raise RunError("ONNX Runtime cannot run the exported model", str(error), feed, _ADVICE) from None
