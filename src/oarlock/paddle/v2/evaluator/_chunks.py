"""Metrics of the chunks, such as named entities, that tags mark out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import positive
from oarlock.paddle.v2._evaluation import evaluate
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._signal import Signal
from oarlock.paddle.v2.data_type import whole_number

__all__ = ["chunk"]

_SCHEMES = ("IOB", "IOE", "IOBES", "plain")


class _Chunks:
    def __init__(self) -> None:
        self._counts = np.zeros(3, np.int64)

    def add(self, *measured: Any) -> None:
        self._counts += np.concatenate(list(map(np.array, measured)))

    def metrics(self, name: str) -> dict[str, float]:
        found, true, right = self._counts.tolist()
        return {
            f"{name}.precision": right / max(found, 1),
            f"{name}.recall": right / max(true, 1),
            f"{name}.F1-score": 2 * right / max(found + true, 1),
        }


def chunk(
    input: LayerOutput,
    label: LayerOutput,
    chunk_scheme: str,
    num_chunk_types: int,
    name: str | None = None,
    excluded_chunk_types: Sequence[int] | None = None,
) -> None:
    """A tag is its chunk's type times the scheme's count of roles, plus its role. The next id is outside any chunk."""
    if chunk_scheme not in _SCHEMES:
        raise ArgumentError(f"chunk_scheme must be one of {', '.join(_SCHEMES)}, but got {chunk_scheme!r}")
    attrs = {
        "chunk_scheme": chunk_scheme,
        "num_chunk_types": positive("num_chunk_types", num_chunk_types),
        "excluded_chunk_types": [whole_number("an excluded chunk type", each) for each in excluded_chunk_types or ()],
    }

    def measure(x: Signal, y: Signal) -> Sequence[Variable]:
        return call("chunk_eval", {"Inference": x.whole_labels, "Label": y.whole_labels}, attrs)[3:]

    evaluate(name_for(name, "chunk_evaluator"), [input, label], measure, _Chunks)
