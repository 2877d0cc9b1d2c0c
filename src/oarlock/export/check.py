"""Holds what ONNX Runtime makes of an exported model against what oarlock gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock.errors import RunError

TOLERANCE = 1e-4
_ADVICE = "Nothing was written. To write the file regardless, pass check=False, or --no-check."


def session_for(model: bytes) -> Any:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its exceptions have no base of their own
        raise RunError("ONNX Runtime cannot load the exported model", str(error), _ADVICE) from None


def run(session: Any, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    try:
        return dict(zip((each.name for each in session.get_outputs()), session.run(None, dict(inputs))))
    except Exception as error:
        raise RunError("ONNX Runtime cannot run the exported model", str(error), _ADVICE) from None


def difference(name: str, got: np.ndarray, expected: np.ndarray | None) -> float:
    """The largest difference, in units of the largest magnitude if that is over 1. Raises if it is too large."""
    if expected is None:
        raise RunError(f"the exported model gives '{name}', but oarlock gives no such LoD", _ADVICE)
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        shown = [f"{each.dtype}{list(each.shape)}" for each in (got, expected)]
        raise RunError(f"'{name}' is {shown[0]} in ONNX Runtime, but {shown[1]} in oarlock", _ADVICE)
    if expected.dtype.kind != "f":
        if wrong := np.count_nonzero(got != expected):
            raise RunError(f"ONNX Runtime and oarlock differ in {wrong} of the {got.size} values of '{name}'", _ADVICE)
        return 0.0
    differs = (got != expected) & ~(np.isnan(got) & np.isnan(expected))
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    largest = float(np.abs(got[differs] - expected[differs]).max(initial=0) / scale)
    if not largest <= TOLERANCE:
        raise RunError(f"ONNX Runtime and oarlock differ by {largest:.2g} in '{name}', over {TOLERANCE}", _ADVICE)
    return largest
