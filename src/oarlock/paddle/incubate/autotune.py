"""Paddle's tuning of kernels, layouts and loaders."""

from collections.abc import Mapping

__all__ = ["set_config"]


def set_config(config: Mapping[str, object] | str | None = None) -> None:
    """Differs: does nothing. oarlock picks kernels and layouts by fixed rules, and leaves `num_workers` as given."""
