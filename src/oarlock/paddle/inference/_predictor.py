"""Predictors that are fed and read through handles."""

import copy
from collections.abc import Callable, Sequence

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.eager.tracer import Tracer
from oarlock.errors import ArgumentError, FeedError
from oarlock.frontend.inference import predictor
from oarlock.frontend.inference.predictor import ZeroCopyTensor as Tensor
from oarlock.frontend.mode import dygraph_tracer
from oarlock.paddle.inference._config import Config
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["Predictor", "PredictorPool", "Tensor", "create_predictor"]

Hook = Callable[[str, str, VarBase], object]


def _eager(value: LoDTensor | np.ndarray) -> VarBase:
    return (dygraph_tracer() or Tracer()).tensor(np.asarray(value))


class Predictor:
    """Runs an inference model: copy each input into its handle, call `run`, and read the output handles.

    Differs: it can be pickled, with its handles, and so sent to another process.
    """

    def __init__(self, config: Config) -> None:
        self._inner = predictor.create_paddle_predictor(config)
        self._hooks: tuple[Hook, ...] = ()
        if isinstance(config, Config):
            config._set_precision(self._inner.program())

    def get_input_names(self) -> list[str]:
        return self._inner.get_input_names()

    def get_output_names(self) -> list[str]:
        return self._inner.get_output_names()

    def get_input_handle(self, name: str) -> Tensor:
        return self._inner.get_input_tensor(name)

    def get_output_handle(self, name: str) -> Tensor:
        return self._inner.get_output_tensor(name)

    def run(self, inputs: Sequence[VarBase] | None = None) -> list[VarBase] | None:
        """Runs the model on its input handles. Given a tensor for each input instead, it returns the outputs."""
        if inputs is not None:
            self._share(inputs)
        self._inner.zero_copy_run()
        for op_type, name, value in self._inner.intermediate_results() if self._hooks else ():
            for hook in self._hooks:
                hook(op_type, name, _eager(value))
        if inputs is None:
            return None
        return [_eager(self.get_output_handle(name).copy_to_cpu()) for name in self.get_output_names()]

    def _share(self, inputs: Sequence[VarBase]) -> None:
        names = self.get_input_names()
        if not isinstance(inputs, (list, tuple)) or len(inputs) != len(names):
            raise FeedError(f"run takes a list with a tensor for each of {names}")
        given = [getattr(each, "name", "") for each in inputs]
        for name, tensor in zip(given if sorted(given) == sorted(names) else names, inputs):
            self.get_input_handle(name).share_external_data(tensor)

    def register_output_hook(self, hook: Hook) -> None:
        """Has each run call `hook(op_type, name, tensor)` for the operators' outputs.

        Differs: it hears of each operator's main output, as the saved program spells it, from a second run.
        """
        self._hooks += (hook,)

    def clone(self) -> "Predictor":
        """Returns a predictor that shares the weights and the compiled code, and has handles of its own."""
        clone = copy.copy(self)
        clone._inner = self._inner.clone()
        return clone

    def clear_intermediate_tensor(self) -> None:
        """Does nothing: every value is already freed after its last use."""

    try_shrink_memory = clear_intermediate_tensor


def create_predictor(config: Config) -> Predictor:
    return Predictor(config)


class PredictorPool:
    """A predictor and its clones."""

    def __init__(self, config: Config, size: int = 1) -> None:
        if size < 1:
            raise ArgumentError(f"a pool needs at least one predictor, but size is {size}")
        first = Predictor(config)
        self._predictors = [first, *(first.clone() for _ in range(size - 1))]

    def retrieve(self, index: int) -> Predictor:
        if not 0 <= index < len(self._predictors):
            raise ArgumentError(f"the pool has {len(self._predictors)} predictors, so none has the index {index}")
        return self._predictors[index]

    retrive = retrieve  # 2.4's spelling
