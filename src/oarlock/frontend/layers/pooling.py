"""Pooling layers."""

from collections.abc import Callable
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import apply, choice, named, per_axis, positive_per_axis, window_attrs
from oarlock.ir.variable import Variable

__all__ = ["adaptive_pool2d", "adaptive_pool3d", "maxout", "pool2d", "pool3d"]


def pool_attrs(rank: int, size: Any, kind: str, stride: Any, padding: Any, whole: bool, layout: str) -> dict[str, Any]:
    return {
        **window_attrs(padding, 1 if whole else stride, rank, layout),
        "ksize": (per_axis if whole else positive_per_axis)("pool_size", size, rank),
        "pooling_type": choice("pool_type", kind, "max", "avg"),
        "global_pooling": whole,
    }


def _pool(rank: int, default_format: str) -> Callable[..., Variable]:
    def pool(
        input: Variable,
        pool_size: Any = -1,
        pool_type: str = "max",
        pool_stride: Any = 1,
        pool_padding: Any = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
        exclusive: bool = True,
        data_format: str = default_format,
    ) -> Variable:
        """The maximum or average of each window. `exclusive` leaves padding out of an average."""
        attrs = pool_attrs(rank, pool_size, pool_type, pool_stride, pool_padding, global_pooling, data_format)
        return apply(f"pool{rank}d", {"X": input}, {**attrs, "ceil_mode": ceil_mode, "exclusive": exclusive}, name)

    return named(f"pool{rank}d", pool)


def _adaptive_pool(rank: int) -> Callable[..., Any]:
    def adaptive_pool(
        input: Variable, pool_size: Any, pool_type: str = "max", require_index: bool = False, name: str | None = None
    ) -> Any:
        """Pools to an output of `pool_size`. With `require_index`, also returns where each maximum was."""
        attrs = {"ksize": positive_per_axis("pool_size", pool_size, rank), "adaptive": True}
        if choice("pool_type", pool_type, "max", "avg") == "max":
            out, mask = apply(f"max_pool{rank}d_with_index", {"X": input}, attrs, name)
            return (out, mask) if require_index else out
        if require_index:
            raise ArgumentError("require_index needs pool_type='max'")
        return apply(f"pool{rank}d", {"X": input}, {**attrs, "pooling_type": "avg"}, name)

    return named(f"adaptive_pool{rank}d", adaptive_pool)


pool2d = _pool(2, "NCHW")
pool3d = _pool(3, "NCDHW")
adaptive_pool2d = _adaptive_pool(2)
adaptive_pool3d = _adaptive_pool(3)


def maxout(x: Variable, groups: int, name: str | None = None, axis: int = 1) -> Variable:
    """The maximum of each run of `groups` channels."""
    return apply("maxout", {"X": x}, {"groups": groups, "axis": 3 if axis == -1 else axis}, name)
