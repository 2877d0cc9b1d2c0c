"""Exports a saved model: reads it, translates it, checks the result and writes that."""

import importlib.util
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from oarlock.errors import ArgumentError, FormatError, OarlockError, warn
from oarlock.export.check import Case, largest_difference
from oarlock.export.feeds import Feed, as_arrays, given_feed, varied_feeds
from oarlock.export.proto import to_bytes
from oarlock.export.translate import translate
from oarlock.export.wires import Wire
from oarlock.frontend.saving.inference_model import open_model
from oarlock.ir.aliases import PathLike
from oarlock.ir.program import Program
from oarlock.ir.types import Spec
from oarlock.runtime.executor import execute
from oarlock.runtime.lod_tensor import Cell, LoDTensor
from oarlock.runtime.scope import Scope
from oarlock.storage import folder
from oarlock.storage.program_file import boundary
from oarlock.storage.survey import survey
from oarlock.transforms.graph import Graph
from oarlock.transforms.support import lacking_operators


def export(
    source: PathLike, destination: PathLike, feed: Mapping[str, object] | None, check: bool
) -> tuple[dict[str, str], dict[str, str], float | None]:
    """Returns the fields of a Report."""
    path = folder.as_path(destination)
    if path.suffix.lower() != ".onnx":
        raise ArgumentError(f"the name of the file to write must end in .onnx, but is '{path}'")
    scope = Scope()
    program = _opened(source, scope)
    variables = {name: program.global_block().var(name) for name in boundary(program, "feed")}
    sample = None if feed is None else given_feed(variables, feed)
    specs = {
        name: each.spec.with_lod(len(sample[name].lod) if sample else each.lod_level)
        for name, each in variables.items()
    }
    inputs, outputs, graph = translate(program, specs, boundary(program, "fetch"), scope)
    model = to_bytes(inputs, outputs)

    difference = None
    if check and importlib.util.find_spec("onnxruntime"):
        rounds = any("round_type" in node.attrs and node.input("X") not in graph.constants for node in graph.nodes)
        difference = largest_difference(model, _cases(program, specs, graph, scope, sample), rounds)
    folder.save_files(path.parent, {path.name: lambda file: file.write(model)})
    return _described(inputs), _described(outputs), difference


def _opened(source: PathLike, scope: Scope) -> Program:
    found = survey(folder.as_path(source))
    if not (found.program and found.program_file and boundary(found.program, "fetch")):
        raise FormatError(f"{source} holds {found.format}, not an inference model", "save_inference_model writes one.")
    if lacking_operators(found.program):
        return found.program  # translating it lists all that is in the way
    weights = found.weights_file.name if found.weights_file else None
    return open_model(found.program_file.parent, found.program_file.name, weights, scope)


def _cases(
    program: Program, specs: Mapping[str, Spec], graph: Graph, scope: Scope, sample: Feed | None
) -> Iterator[Case]:
    """Yields feeds with their expected results. A made-up feed is skipped if the model fails on it."""
    if sample:
        yield _arrays(sample.items()), _expected(program, sample, scope)
    failure, has_case = "it gives NaN or nothing", bool(sample)
    for feed in varied_feeds(specs, graph, sample):
        try:
            expected = _expected(program, feed, scope)
        except OarlockError as error:
            failure = error.args[0]
            continue
        if any(each.size for each in expected.values()) and not any(np.isnan(each).any() for each in expected.values()):
            has_case = True
            yield _arrays(feed.items()), expected
    if not has_case:
        warn(f"the export was not checked, because the model fails on made-up feeds ({failure}); give a sample feed")


def _expected(program: Program, feed: Feed, scope: Scope) -> dict[str, np.ndarray]:
    fetches = tuple(boundary(program, "fetch"))
    tensors = {name: LoDTensor(cell) for name, cell in feed.items()}
    cells = execute(program, tensors, fetches, scope, "cpu", optimize=False)
    return _arrays((f"{name}.out" if name in feed else name, cell) for name, cell in zip(fetches, cells))


def _arrays(cells: Iterable[tuple[str, Cell]]) -> dict[str, np.ndarray]:
    return {key: array for name, cell in cells for key, array in as_arrays(name, cell).items()}


def _described(wires: Mapping[str, Wire]) -> dict[str, str]:
    return {name: f"{x.dtype}{[dim if isinstance(dim, int) else -1 for dim in x.shape]}" for name, x in wires.items()}
