"""Random layers. With a seed of its own, each gives the same numbers at every run."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from oarlock import settings
from oarlock.frontend.layers.common import apply, without_gradient
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.ir.types import VarType, as_dtype
from oarlock.ir.variable import Variable
from oarlock.kernels.process import seed_generators

__all__ = [
    "dropout",
    "gaussian_random",
    "gaussian_random_batch_size_like",
    "sampling_id",
    "uniform_random",
    "uniform_random_batch_size_like",
]  # fmt: skip

_seeds_used: WeakKeyDictionary[Program, set[int]] = WeakKeyDictionary()


def dropout(
    x: Variable,
    dropout_prob: float,
    is_test: bool = False,
    seed: int | None = None,
    name: str | None = None,
    dropout_implementation: str = "downgrade_in_infer",
) -> Variable:
    """Zeroes elements in training. The rest are scaled down in testing, or with `upscale_in_train` up in training.

    Differs: A program's `random_seed` makes the series of masks repeat. In Paddle it fixed one mask for every step.
    """
    builder = current_builder()
    is_evaluating = getattr(builder, "evaluating", False)
    is_test = is_test or is_evaluating or (not builder.training and settings.current().release.eval_stops_gradients)
    attrs = dropout_attrs(dropout_prob, is_test, seed, dropout_implementation)
    return apply("dropout", {"X": x}, attrs, name)[0]


def seed_masks(seed: int) -> None:
    """Seeds the generator once for the current program, so masks differ between steps but repeat with the script."""
    if seed not in (used := _seeds_used.setdefault(default_main_program(), set())):
        used.add(seed)
        seed_generators(seed)


def dropout_attrs(probability: float, is_test: bool, seed: int | None, implementation: str) -> dict[str, Any]:
    if not seed and (shared := default_main_program().random_seed):
        seed = None
        if not is_test:
            seed_masks(shared)
    return {
        "dropout_prob": probability,
        "is_test": is_test,
        "fix_seed": seed is not None,
        "seed": seed,
        "dropout_implementation": implementation,
    }


def uniform_random(shape: Any, dtype: Any = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0) -> Variable:
    return apply("uniform_random", {}, {"shape": shape, "dtype": as_dtype(dtype), "min": min, "max": max, "seed": seed})


def gaussian_random(shape: Any, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: Any = "float32") -> Variable:
    attrs = {"shape": shape, "dtype": as_dtype(dtype), "mean": mean, "std": std, "seed": seed}
    return apply("gaussian_random", {}, attrs)


def uniform_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: Any = "float32",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    min: float = -1.0,
    max: float = 1.0,
    seed: int = 0,
) -> Variable:
    attrs = {"shape": shape, "dtype": as_dtype(dtype), "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    return apply("uniform_random_batch_size_like", {"Input": input}, {**attrs, "min": min, "max": max, "seed": seed})


def gaussian_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    mean: float = 0.0,
    std: float = 1.0,
    seed: int = 0,
    dtype: Any = "float32",
) -> Variable:
    attrs = {"shape": shape, "dtype": as_dtype(dtype), "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    return apply("gaussian_random_batch_size_like", {"Input": input}, {**attrs, "mean": mean, "std": std, "seed": seed})


def sampling_id(x: Variable, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: Any = "float32") -> Variable:
    """Draws a class from each row of probabilities.

    Differs: Any `dtype` but the default counts. That one gives int64, as all did in Paddle, and programs index with it.
    """
    drawn = apply("sampling_id", {"X": x}, {"min": min, "max": max, "seed": seed})
    return drawn if as_dtype(dtype) in (VarType.FP32, VarType.INT64) else without_gradient(drawn.astype(dtype))
