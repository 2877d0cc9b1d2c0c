"""Predictors that are fed and read through handles."""

import copy

from oarlock.errors import ArgumentError
from oarlock.frontend.inference import predictor
from oarlock.frontend.inference.predictor import ZeroCopyTensor as Tensor
from oarlock.frontend.mixed_precision.bf16 import rewrite_program_bf16
from oarlock.paddle.inference._config import Config

__all__ = ["Predictor", "PredictorPool", "Tensor", "create_predictor"]


class Predictor:
    """Runs an inference model: copy each input into its handle, call `run`, and read the output handles."""

    def __init__(self, config: Config) -> None:
        self._inner = predictor.create_paddle_predictor(config)
        if getattr(config, "_bfloat16", False):
            rewrite_program_bf16(self._inner.program())

    def get_input_names(self) -> list[str]:
        return self._inner.get_input_names()

    def get_output_names(self) -> list[str]:
        return self._inner.get_output_names()

    def get_input_handle(self, name: str) -> Tensor:
        return self._inner.get_input_tensor(name)

    def get_output_handle(self, name: str) -> Tensor:
        return self._inner.get_output_tensor(name)

    def run(self) -> None:
        self._inner.zero_copy_run()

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
