"""A layer's use of a parameter."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle.v2._graph import graph
from oarlock.paddle.v2.attr import NORMAL, HookAttr, Initializer, ParameterAttribute
from oarlock.storage.v2_messages import ParameterConfig, v2_messages

ZEROS = ParameterAttribute(initial_mean=0.0, initial_std=0.0)


class Weight(NamedTuple):
    """A parameter as one layer uses it.

    `config` is what an archive records. `shape` is the shape that operators see, which often differs from
    `config.dims`.
    """

    config: ParameterConfig
    shape: tuple[int, ...]
    initializer: Initializer | None

    @property
    def name(self) -> str:
        return self.config.name


def declare(
    default_name: str,
    attr: ParameterAttribute,
    dims: Sequence[int],
    shape: Sequence[int],
    known: Mapping[str, ParameterConfig],
) -> Weight:
    """Declares a parameter, or checks that a shared one fits. The first declaration decides its options.

    `known` holds the parameters that the same layer has declared so far, which are not in the graph yet.
    """
    if not isinstance(attr, ParameterAttribute):
        raise ArgumentTypeError(f"expected a paddle.attr.Param for {default_name}, but got {attr!r}")
    options, shape, size = dict(attr.attr), tuple(shape), math.prod(shape)
    name, initializer = options.pop("parameter_name", default_name), options.pop("initializer", None)
    first = known.get(name) or graph().parameters.get(name)
    if first is None:
        return Weight(_config(name, size, dims, options), shape, initializer)
    is_bias = default_name.endswith(".wbias")
    if first.size != size or not (is_bias or list(first.dims) == list(dims)):
        was, needed = list(first.dims) or first.size, list(dims) or size
        raise ArgumentError(f"the shared parameter '{name}' is {was}, but here it must be {needed}")
    return Weight(first, shape, None)


def _config(name: str, size: int, dims: Sequence[int], options: dict[str, Any]) -> ParameterConfig:
    hooks = options.pop("update_hooks", [])
    start = {"initial_mean": 0.0, "initial_std": 0.01, "initial_strategy": NORMAL, "initial_smart": False}
    fields = start | options
    if fields["initial_smart"]:
        fields |= {"initial_mean": 0.0, "initial_std": 1 / math.sqrt(dims[0] if dims else size)}
    try:
        config = v2_messages().ParameterConfig(name=name, size=size, dims=dims, **fields)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"an option of the parameter '{name}' has the wrong type: {error}") from None
    for hook in [hooks] if isinstance(hooks, HookAttr) else hooks:
        config.update_hooks.add(type=hook.type, sparsity_ratio=hook.sparsity_ratio)
    return config
