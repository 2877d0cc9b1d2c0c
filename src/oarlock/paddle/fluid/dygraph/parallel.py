"""Data parallelism in dygraph mode, for one process."""

import os
from typing import Any

from oarlock.errors import UnsupportedError
from oarlock.paddle.fluid.dygraph.layers import Layer

__all__ = ["DataParallel", "ParallelEnv", "prepare_context"]


class ParallelEnv:
    """What a launcher has told this process through the environment."""

    def __init__(self) -> None:
        self.nranks = int(os.environ.get("PADDLE_TRAINERS_NUM", 1))
        self.local_rank = int(os.environ.get("PADDLE_TRAINER_ID", 0))
        self.dev_id = int(os.environ.get("FLAGS_selected_gpus", "0").split(",")[0])  # noqa: SIM112
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")


Env = ParallelEnv


class ParallelStrategy:
    def __init__(self) -> None:
        self.nranks, self.local_rank, self.current_endpoint = 1, 0, ""
        self.trainer_endpoints: list[str] = []


def prepare_context(strategy: Any = None) -> Any:
    """The strategy, which by default is the environment's."""
    if strategy is None:
        strategy, env = ParallelStrategy(), ParallelEnv()
        vars(strategy).update({name: getattr(env, name) for name in vars(strategy)})
    if strategy.nranks > 1:
        raise UnsupportedError(
            f"dygraph's data parallelism runs in one process only, but there are {strategy.nranks}",
            "Start the script directly, with PADDLE_TRAINERS_NUM unset.",
        )
    return strategy


class DataParallel(Layer):
    """Wraps a model. Its state dict is the model's own."""

    def __init__(self, layers: Layer, strategy: Any = None) -> None:
        super().__init__(f"{layers.full_name()}_data_parallel")
        self._layers, self._strategy = layers, prepare_context(strategy)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def scale_loss(self, loss: Any) -> Any:
        """The loss divided by the number of processes, which is 1."""
        return loss

    def apply_collective_grads(self) -> None:
        """Sums the gradients over the processes. With one, they are already that sum."""

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self._layers.state_dict(*args, **kwargs)

    def set_dict(self, *args: Any, **kwargs: Any) -> None:
        self._layers.set_dict(*args, **kwargs)

    def load_dict(self, *args: Any, **kwargs: Any) -> None:
        self._layers.load_dict(*args, **kwargs)
