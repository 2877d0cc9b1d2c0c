"""Paddle's mixed-precision training. It marks a program's operators, and the autocast pass does the casting."""

from oarlock.paddle.fluid.contrib.mixed_precision import bf16, decorator, fp16_lists, fp16_utils
from oarlock.paddle.fluid.contrib.mixed_precision.decorator import decorate
from oarlock.paddle.fluid.contrib.mixed_precision.fp16_lists import AutoMixedPrecisionLists, CustomOpLists
from oarlock.paddle.fluid.contrib.mixed_precision.fp16_utils import (
    cast_model_to_fp16,
    cast_parameters_to_fp16,
    fp16_guard,
)

__all__ = [
    "AutoMixedPrecisionLists", "CustomOpLists", "bf16", "cast_model_to_fp16", "cast_parameters_to_fp16", "decorate",
    "fp16_guard",
]  # fmt: skip
