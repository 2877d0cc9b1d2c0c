"""Holds what ONNX Runtime makes of an exported model against what oarlock gives."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.errors import RunError, warn
from oarlock.storage.weights import some

Case = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]  # inputs, and the outputs that oarlock gives for them

TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05  # a last digit can move a value to the next level, and later layers spread that
_ADVICE = "Nothing was written. To write the file regardless, pass check=False, or --no-check."


def largest_difference(model: bytes, cases: Sequence[Case], rounds: bool) -> float:
    """Raises if it is too large. `rounds` says that the model quantizes values as it runs."""
    session, differences = _session_for(model), []
    for inputs, expected in cases:
        differences += [_difference(name, x, expected.get(name), rounds) for name, x in _run(session, inputs).items()]
    # Sizes that agree by chance can leave a LoD on a dense fetch, so this is not always a fault.
    lacking = set.intersection(*(set(expected) for _, expected in cases)) - {x.name for x in session.get_outputs()}
    if lacking:
        warn(f"the exported model lacks {some(sorted(lacking))}: only a run can tell whether those rows keep their LoD")
    return max(differences)


def _session_for(model: bytes) -> Any:
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Its int8 kernels round again, and saturate on some processors, which is no fault of the file.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its exceptions have no base of their own
        raise RunError("ONNX Runtime cannot load the exported model", str(error), _ADVICE) from None


def _run(session: Any, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    try:
        return dict(zip((each.name for each in session.get_outputs()), session.run(None, dict(inputs))))
    except Exception as error:
        raise RunError("ONNX Runtime cannot run the exported model", str(error), _ADVICE) from None


def _difference(name: str, got: np.ndarray, expected: np.ndarray | None, rounds: bool) -> float:
    """The largest difference, in units of the largest magnitude if that is over 1."""
    if expected is None:
        raise RunError(f"the exported model gives '{name}', but oarlock gives no such LoD", _ADVICE)
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        shown = [f"{each.dtype}{list(each.shape)}" for each in (got, expected)]
        raise RunError(f"'{name}' is {shown[0]} in ONNX Runtime, but {shown[1]} in oarlock", _ADVICE)
    if expected.dtype.kind != "f":
        if (wrong := np.count_nonzero(got != expected)) > (math.ceil(got.size * INT8_TOLERANCE) if rounds else 0):
            raise RunError(f"ONNX Runtime and oarlock differ in {wrong} of the {got.size} values of '{name}'", _ADVICE)
        return 0.0
    differs = (got != expected) & ~(np.isnan(got) & np.isnan(expected))
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    largest = float(np.abs(got[differs] - expected[differs]).max(initial=0) / scale)
    if not largest <= (tolerance := INT8_TOLERANCE if rounds else TOLERANCE):
        raise RunError(f"ONNX Runtime and oarlock differ by {largest:.2g} in '{name}', over {tolerance}", _ADVICE)
    return largest
