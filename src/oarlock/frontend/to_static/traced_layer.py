"""`TracedLayer`, which records one call of a layer as a static program."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from oarlock import settings
from oarlock.eager.capture.to_program import record_program
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.dygraph.base import current_tracer
from oarlock.frontend.execution.executor import Executor
from oarlock.frontend.layers.nests import flatten
from oarlock.frontend.mode import dygraph_guard, dygraph_tracer
from oarlock.frontend.places import default_place
from oarlock.frontend.saving.inference_model import save_inference_model
from oarlock.ir.aliases import PathLike
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.runtime.scope import Scope, scope_guard
from oarlock.storage import folder

_Result = TypeVar("_Result")


class TracedLayer:
    """The operators that one call of a layer ran, as a static program that goes on using the layer's weights.

    As in Paddle, Python's own choices are fixed as they were in that call.
    """

    def __init__(
        self,
        program: Program,
        parameters: dict[str, VarBase] | Iterable[VarBase],
        feed_names: Sequence[str],
        fetch_names: Sequence[str],
    ):
        self._program, self._feed_names, self._fetch_names = program, list(feed_names), list(fetch_names)
        self._held = parameters if isinstance(parameters, dict) else {each.name: each for each in parameters}
        self._exe = Executor(getattr(dygraph_tracer(), "_expected_place", None) or default_place())
        self._scope = Scope()
        self._saves_by_prefix = settings.current().release.newer_jit

    @staticmethod
    def trace(layer: Callable[..., _Result], inputs: object) -> tuple[_Result, "TracedLayer"]:
        """Calls the layer, and returns its result and a TracedLayer whose feeds are the tensors in `inputs`."""
        current_tracer("TracedLayer.trace")
        if not callable(layer):
            raise ArgumentTypeError(f"trace takes a Layer, but got {type(layer).__name__}")
        arguments = inputs if isinstance(inputs, (list, tuple)) else [inputs]
        found = record_program(lambda: layer(*arguments), _tensors(arguments), _tensors)
        return found.result, TracedLayer(found.program, found.held, found.feed_names, found.fetch_names)

    @property
    def program(self) -> Program:
        return self._program

    def set_strategy(self, build_strategy: object = None, exec_strategy: object = None) -> None:
        """Does nothing, because no strategy changes the results of a forward pass on one device."""

    def _current_scope(self) -> Scope:
        for name, tensor in self._held.items():
            self._scope.var(name).store(VarBase.values(tensor), tensor.lod)
        return self._scope

    def __call__(self, inputs: Sequence[Variable | np.ndarray]) -> list[Any]:
        """Runs the program, and returns an array for each output."""
        if not isinstance(inputs, (list, tuple)) or len(inputs) != len(self._feed_names):
            raise ArgumentError(f"the traced layer takes a list of {len(self._feed_names)} inputs")
        feeds = [each.value().get_tensor() if isinstance(each, VarBase) else each for each in inputs]
        scope = self._current_scope()
        results = self._exe.run(self._program, dict(zip(self._feed_names, feeds)), self._fetch_names, scope=scope)
        for name, tensor in self._held.items():
            if (value := scope.var(name).value) is not None:
                tensor.replace(value, is_own=True)  # batch norm may have moved its statistics
        return results

    def save_inference_model(
        self,
        dirname: PathLike | None = None,
        feed: Sequence[int] | None = None,
        fetch: Sequence[int] | None = None,
        *,
        path: PathLike | None = None,
        clip_extra: bool = True,
    ) -> None:
        """Saves the program in a folder or, as 2.x, as `PATH.pdmodel` and `PATH.pdiparams`.

        `feed` and `fetch` choose inputs and outputs by position; by default all are saved.
        """
        if (where := dirname if path is None else path) is None:
            raise ArgumentTypeError("save_inference_model needs a path")
        model = params = None
        if path is not None or self._saves_by_prefix:
            prefix = folder.as_prefix(where)
            where, model, params = prefix.parent, f"{prefix.name}.pdmodel", f"{prefix.name}.pdiparams"
        feeds, fetches = _chosen("feed", self._feed_names, feed), _chosen("fetch", self._fetch_names, fetch)
        with dygraph_guard(None), scope_guard(self._current_scope()):
            targets = list(map(self._program.global_block().var, fetches))
            save_inference_model(where, feeds, targets, self._exe, self._program, model, params)


def _tensors(nest: object) -> list[VarBase]:
    return [each for each in flatten(nest) if isinstance(each, VarBase)]


def _chosen(argument: str, names: list[str], positions: Sequence[int] | None) -> list[str]:
    if positions is not None and not set(positions) <= set(range(-len(names), len(names))):
        raise ArgumentError(f"{argument} takes positions from 0 to {len(names) - 1}, but got {positions}")
    return names if positions is None else [names[position] for position in positions]
