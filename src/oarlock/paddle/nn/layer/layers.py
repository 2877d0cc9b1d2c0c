"""Where `Layer` is from 2.5 on."""

from oarlock.frontend.dygraph.layer import HookRemoveHelper, Layer

__all__ = ["HookRemoveHelper", "Layer"]
