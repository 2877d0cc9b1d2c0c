"""Operators with a body, which they receive compiled."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from oarlock.ops.define import op
from oarlock.ops.shapes import require


@op("conditional_block: Cond* Input*? Previous*? -> Out*", None, grad=False, view=True, random=True)
def conditional_block(
    conditions: list[Tensor],
    captured: list[Any] | None,
    previous: list[Any] | None,
    *,
    is_scalar_condition: bool = False,
    body: Callable[..., list[Any]],
) -> list[Any]:
    """Runs the body if the condition is true or, for one that is not a scalar, if it is not empty."""
    if is_scalar_condition:
        require(len(conditions) == 1 and conditions[0].numel() == 1, "the condition must be one Boolean")
    runs = conditions[0].item() if is_scalar_condition else all(each.numel() for each in conditions)
    return body(*captured or ()) if runs else previous or []
