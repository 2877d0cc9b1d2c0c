"""Metrics, which reach a program as `event.metrics`."""

__all__: list[str] = []
