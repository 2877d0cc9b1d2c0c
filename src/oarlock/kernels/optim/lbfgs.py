"""L-BFGS on one flat vector. Torch's optimizer has the iteration and the line search that Paddle has."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from oarlock.kernels.tensors import to_numpy

Objective = Callable[[list[Tensor]], tuple[float, Sequence[Tensor | None]]]  # from weights to a loss and its gradients


def minimize(weights: Sequence[Tensor], objective: Objective, state: dict[str, Any], **options: Any) -> list[Tensor]:
    """Iterates from the weights, and returns the new ones. `state` keeps the history between calls."""
    flat = torch.cat([each.reshape(-1) for each in weights])

    def parts() -> list[Tensor]:
        pieces = flat.detach().split([each.numel() for each in weights])
        return [piece.view(each.shape).to(each.dtype, copy=True) for piece, each in zip(pieces, weights)]

    def closure() -> float:
        loss, gradients = objective(parts())
        dense = [torch.zeros_like(like) if each is None else each for each, like in zip(gradients, weights)]
        flat.grad = torch.cat([each.reshape(-1) for each in dense])
        return loss

    optimizer = torch.optim.LBFGS([flat], **options)
    optimizer.state[flat] = _converted(state, lambda each: torch.as_tensor(each, device=flat.device))
    optimizer.step(closure)
    state.update(optimizer.state[flat])
    return parts()


def as_arrays(state: Mapping[str, Any]) -> dict[str, Any]:
    return _converted(state, lambda each: to_numpy(each) if isinstance(each, Tensor) else each)


def _converted(state: Mapping[str, Any], convert: Callable[[Any], object]) -> dict[str, Any]:
    def one(value: object) -> object:
        if isinstance(value, list):
            return list(map(one, value))
        if hasattr(value, "values"):  # an eager tensor, as `paddle.load` gives
            value = value if isinstance(value, Tensor) else value.values()
        return convert(value) if hasattr(value, "shape") else value

    return {name: one(value) for name, value in state.items()}
