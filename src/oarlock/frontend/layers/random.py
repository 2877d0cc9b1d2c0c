"""Random layers. One that is given a seed draws the same numbers at every run."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from oarlock import settings
from oarlock.errors import ArgumentError
from oarlock.frontend import unique_name
from oarlock.frontend.layers.common import apply, choice, with_creation_options, without_gradient
from oarlock.frontend.layers.tensors import fill_constant
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Constant
from oarlock.ir.aliases import DTypeLike, IntOrTensor, ShapeOrTensor
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.ir.types import VarType, as_dtype
from oarlock.ir.variable import Variable
from oarlock.kernels.tensor.generator import seed_generators

__all__ = [
    "dropout", "gaussian_random", "gaussian_random_batch_size_like", "randint", "randn", "randperm", "sampling_id",
    "uniform_random", "uniform_random_batch_size_like",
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
    """Zeroes each element with probability `dropout_prob` during training.

    By default the output is scaled down at test time. With "upscale_in_train" it is scaled up in training instead.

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


def dropout_attrs(probability: float, is_test: bool, seed: int | None, implementation: str) -> dict[str, object]:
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


def uniform_random(
    shape: ShapeOrTensor, dtype: DTypeLike = "float32", min: float = -1.0, max: float = 1.0, seed: int = 0
) -> Variable:
    """Draws uniformly from [min, max)."""
    return apply("uniform_random", {}, {"shape": shape, "dtype": as_dtype(dtype), "min": min, "max": max, "seed": seed})


def gaussian_random(
    shape: ShapeOrTensor, mean: float = 0.0, std: float = 1.0, seed: int = 0, dtype: DTypeLike = "float32"
) -> Variable:
    """Draws from a normal distribution."""
    attrs = {"shape": shape, "dtype": as_dtype(dtype), "mean": mean, "std": std, "seed": seed}
    return apply("gaussian_random", {}, attrs)


def uniform_random_batch_size_like(
    input: Variable,
    shape: Sequence[int],
    dtype: DTypeLike = "float32",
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
    dtype: DTypeLike = "float32",
) -> Variable:
    attrs = {"shape": shape, "dtype": as_dtype(dtype), "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    return apply("gaussian_random_batch_size_like", {"Input": input}, {**attrs, "mean": mean, "std": std, "seed": seed})


def sampling_id(
    x: Variable, min: float = 0.0, max: float = 1.0, seed: int = 0, dtype: DTypeLike = "float32"
) -> Variable:
    """Draws a class from each row of probabilities.

    Differs: The result has the given `dtype`, where Paddle always gave int64. The default, float32, still gives int64,
    because programs index with the result.
    """
    drawn = apply("sampling_id", {"X": x}, {"min": min, "max": max, "seed": seed})
    return drawn if as_dtype(dtype) in (VarType.FP32, VarType.INT64) else without_gradient(drawn.astype(dtype))


def randint(
    low: int,
    high: int | None = None,
    shape: ShapeOrTensor | None = None,
    out: Variable | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = False,
    seed: int = 0,
    name: str | None = None,
) -> Variable:
    """Draws integers from [low, high), or with no `high` from [0, low)."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise ArgumentError(f"randint needs low to be below high, but got {low} and {high}")
    attrs = {"low": low, "high": high, "shape": [1] if shape is None else shape, "seed": seed}
    attrs["dtype"] = as_dtype("int64" if dtype is None else dtype)
    return with_creation_options(apply("randint", {}, attrs, name, Out=out), device, stop_gradient)


def randperm(
    n: int,
    out: Variable | None = None,
    dtype: DTypeLike = "int64",
    device: str | None = None,
    stop_gradient: bool = True,
    seed: int = 0,
) -> Variable:
    """Returns a random permutation of the integers below `n`.

    Differs: a seed gives the same order at every run, but not the one that Paddle gives.
    """
    if n < 1:
        raise ArgumentError(f"randperm needs a positive n, but got {n}")
    result = apply("randperm", {}, {"n": n, "dtype": as_dtype(dtype), "seed": seed}, Out=out)
    return with_creation_options(result, device, stop_gradient)


def randn(
    shape: Sequence[int],
    out: Variable | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Variable:
    """Draws from the standard normal distribution.

    Differs: It draws afresh at every run. Paddle 1.8 fixed a seed when the layer was made.
    """
    if device is not None:
        choice("device", device, "cpu", "gpu")
    attrs = {"shape": shape, "dtype": as_dtype(dtype or "float32")}
    result = apply("gaussian_random", {}, attrs, name, layer="randn", Out=out)
    result.stop_gradient = stop_gradient
    return result


def seed_variable(helper: LayerHelper, start: IntOrTensor) -> tuple[Variable, dict[str, int]]:
    """Returns the variable in which an operator keeps its seed between runs, and the attribute for the first seed."""
    if isinstance(start, Variable):
        return start, {}
    if current_builder().is_eager:
        seed = fill_constant([1], "int64", start)
    else:
        name = unique_name.generate(f"{helper.layer_type}_seed")
        seed = helper.create_global_variable(True, name=name, shape=[1], dtype="int64", stop_gradient=True)
        helper.set_variable_initializer(seed, Constant(start))
    return seed, {"startup_seed": start}
