"""Gradient clipping, for an optimizer's `grad_clip`."""

from oarlock.frontend.optim.clipping import GradientClipBase as ClipGradBase
from oarlock.frontend.optim.clipping import GradientClipByGlobalNorm as ClipGradByGlobalNorm
from oarlock.frontend.optim.clipping import GradientClipByNorm as ClipGradByNorm
from oarlock.frontend.optim.clipping import GradientClipByValue as ClipGradByValue
from oarlock.frontend.optim.clipping import append_gradient_clip_ops, set_gradient_clip

__all__ = [
    "ClipGradBase", "ClipGradByGlobalNorm", "ClipGradByNorm", "ClipGradByValue", "append_gradient_clip_ops",
    "set_gradient_clip",
]  # fmt: skip
