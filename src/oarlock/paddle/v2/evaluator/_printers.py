"""Evaluators that have no metric, and show each batch on standard error, where v2 kept its log."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from oarlock.errors import ArgumentError, UnsupportedError
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._arguments import one_column, positive
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput, Layers, as_layers
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2.evaluator._classes import errors_in_rows, measure_classes
from oarlock.paddle.v2.evaluator._rows import columns_of, sequences_in
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["classification_error_printer", "gradient_printer", "maxframe_printer", "maxid_printer", "value_printer"]

Sections = Iterator[tuple[str, list[str]]]  # each has a title and lines


class _Printer:
    def __init__(self, subject: str, sections: Callable[..., Sections]) -> None:
        self._subject, self._sections = subject, sections

    def add(self, *measured: LoDTensor) -> None:
        for title, lines in self._sections(*measured):
            print(f"{self._subject} {title}:", *lines, sep="\n", file=sys.stderr)

    def metrics(self, name: str) -> dict[str, float]:
        return {}


def _print_each(
    name: str,
    inputs: list[LayerOutput],
    measure: Callable[[LayerValue], list[Variable]],
    sections: Callable[..., Sections],
) -> None:
    def measure_one(position: int, *values: LayerValue) -> list[Variable]:
        return measure(values[position])

    for position, layer in enumerate(inputs):
        metric = functools.partial(_Printer, f"layer={layer.full_name}", sections)
        add_evaluator(name, inputs, functools.partial(measure_one, position), metric, prints=True)


def _matrix(rows: Iterable[np.ndarray]) -> list[str]:
    return [" ".join(format(each, "g" if row.dtype.kind == "f" else "d") for each in row.flat) for row in rows]


def _offsets(measured: LoDTensor) -> Sections:
    """Formats the sequence offsets. As in v2, both levels are counted in rows."""
    levels = list(map(np.array, measured.lod()))
    if len(levels) == 2:
        levels[0] = levels[1][levels[0]]
    for title, level in zip(("sequence pos", "sub-sequence pos"), levels):
        yield title, _matrix([level])


def _largest(row: np.ndarray, count: int) -> str:
    return "".join(f"{at} : {row[at]:g}, " for at in np.argsort(-row, kind="stable")[:count])


def _count(num_results: int | None) -> int:
    return 1 if num_results is None else positive("num_results", num_results)


def value_printer(input: Layers, name: str | None = None) -> None:
    """Shows the numbers, the ids and the sequences' offsets of a layer, or of each of several."""

    def measure(x: LayerValue) -> list[Variable]:
        held = [*([x.rows] if x.value is not None or x.sparse else []), *([] if x.ids is None else [x.ids])]
        return [x.with_lod(held[0]), *held[1:]] if x.level else held

    def sections(*measured: LoDTensor) -> Sections:
        for each in map(np.array, measured):
            yield ("value", _matrix(each)) if each.dtype.kind == "f" else ("ids", _matrix([each]))
        yield from _offsets(measured[0])

    _print_each(name_for(name, "value_printer_evaluator"), as_layers(input), measure, sections)


def gradient_printer(input: Layers, name: str | None = None) -> None:
    """In training, shows the gradient of each layer that has one. As in v2, it has passed through the activation.

    Raises: For a layer inside a recurrent group.
    """
    inputs = as_layers(input)
    if inside := [each for each in inputs if each.group]:
        raise UnsupportedError(f"gradient_printer cannot show '{inside[0].full_name}', which is inside a group")
    for each in inputs:
        each.shows_gradient = not (each.data_type or each.cost)

    def measure(x: LayerValue) -> list[Variable]:
        found = current().gradients.get(current().shown.get(x.origin, ""))
        return [] if found is None else [found]

    def sections(*measured: LoDTensor) -> Sections:
        return (("gradient", _matrix(np.array(each))) for each in measured)

    _print_each(name_for(name, "gradient_printer_evaluator"), inputs, measure, sections)


def maxid_printer(input: Layers, num_results: int | None = None, name: str | None = None) -> None:
    """Shows the columns of each row's largest values, with the values."""
    inputs, count = as_layers(input), _count(num_results)
    if narrow := [each for each in inputs if each.size < count]:
        raise ArgumentError(f"num_results is {count}, but '{narrow[0].name}' has size {narrow[0].size}")

    def sections(measured: LoDTensor) -> Sections:
        yield "largest columns", [_largest(row, count) for row in np.array(measured)]

    _print_each(name_for(name, "maxid_printer_evaluator"), inputs, lambda x: [x.rows], sections)


def maxframe_printer(input: Layers, num_results: int | None = None, name: str | None = None) -> None:
    """Shows the steps of each sequence's largest values, with the values."""
    inputs = [one_column("input", each) for each in as_layers(input)]
    count = _count(num_results)

    def sections(measured: LoDTensor) -> Sections:
        steps = [each.ravel() for each in sequences_in(measured)]
        yield "largest frames", [f"{_largest(each, count)}total {len(each)} frames" for each in steps]

    _print_each(name_for(name, "maxframe_printer_evaluator"), inputs, lambda x: [x.whole_sequences], sections)


def classification_error_printer(
    input: LayerOutput, label: LayerOutput, threshold: float = 0.5, name: str | None = None
) -> None:
    """Shows each row's error, as `classification_error` counts it.

    Differs: It has no entry in `metrics`, where v2 gave it a 0.
    """
    errors = errors_in_rows(input, label, None, threshold)

    def measure(x: LayerValue, y: LayerValue) -> list[Variable]:
        return [x.sequences if x.level else x.rows, measure_classes(x, y)[1]]

    def sections(*measured: LoDTensor) -> Sections:
        yield "classification error", _matrix(errors(*columns_of(measured, 2)[:2]).astype(float)[:, None])
        yield from _offsets(measured[0])

    name = name_for(name, "classification_error_printer_evaluator")
    add_evaluator(name, [input, label], measure, functools.partial(_Printer, f"printer={name}", sections), prints=True)
