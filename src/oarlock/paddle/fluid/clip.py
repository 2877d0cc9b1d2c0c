"""Gradient clipping."""

# ruff: noqa: F401

from oarlock.frontend.optim.clipping import (
    ClipByGlobalNorm,
    ClipByNorm,
    ClipByValue,
    ErrorClipByValue,
    GradientClipBase,
    GradientClipByGlobalNorm,
    GradientClipByNorm,
    GradientClipByValue,
    append_gradient_clip_ops,
    error_clip_callback,
    set_gradient_clip,
)
from oarlock.ir.defaults import default_main_program
from oarlock.ir.name_scope import name_scope
from oarlock.paddle.fluid import layers

__all__ = [
    "ClipByGlobalNorm", "ClipByNorm", "ClipByValue", "ErrorClipByValue", "GradientClipBase", "GradientClipByGlobalNorm",
    "GradientClipByNorm", "GradientClipByValue", "append_gradient_clip_ops", "error_clip_callback", "set_gradient_clip",
]  # fmt: skip
