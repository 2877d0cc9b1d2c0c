"""Losses that avoid a softmax over every class."""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice, without_gradient
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.helper_base import CreateParameter, LayerHelperBase
from oarlock.frontend.parameters.initializers import NumpyArrayInitializer
from oarlock.ir.aliases import DTypeLike
from oarlock.ir.variable import Parameter, Variable

__all__ = ["hsigmoid", "nce"]

_SAMPLERS = ("uniform", "log_uniform", "custom_dist")


def nce(
    input: Variable,
    label: Variable,
    num_total_classes: int,
    sample_weight: Variable | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Sequence[float] | None = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Variable:
    """Returns each row's noise-contrastive estimation loss, divided by `num_neg_samples + 1`.

    With a seed, every run samples the same classes.

    Differs: A class that gets no alias in `custom_dist`'s alias table is sampled as itself, not as class 0.
    `log_uniform` draws the last class too.
    """
    helper = LayerHelper("nce", input=input, param_attr=param_attr, bias_attr=bias_attr, name=name)
    attrs = nce_attrs(num_total_classes, num_neg_samples, sampler, seed, is_sparse)
    tables = alias_tables(custom_dist, int(num_total_classes)) if sampler == "custom_dist" else {}
    weight, bias = _weights(helper, num_total_classes)
    inputs = {"Input": input, "Label": label, "Weight": weight, "Bias": bias, "SampleWeight": sample_weight}
    return nce_cost(helper, inputs | as_constants(helper.create_parameter, tables), attrs)


def nce_attrs(classes: int, negatives: int | None, sampler: str, seed: int, is_sparse: bool) -> dict[str, int]:
    return {
        "num_total_classes": classes,
        "num_neg_samples": 10 if negatives is None else int(negatives),
        "sampler": _SAMPLERS.index(choice("sampler", sampler, *_SAMPLERS)),
        "seed": seed,
        "is_sparse": is_sparse,
    }


def nce_cost(helper: LayerHelperBase, inputs: Mapping[str, object], attrs: Mapping[str, int]) -> Variable:
    return helper.call("nce", inputs, attrs)[0] / (attrs["num_neg_samples"] + 1)


def as_constants(create: CreateParameter, tables: dict[str, np.ndarray]) -> dict[str, Variable]:
    return {
        slot: without_gradient(create(None, table.shape, table.dtype, False, NumpyArrayInitializer(table)))
        for slot, table in tables.items()
    }


def hsigmoid(
    input: Variable,
    label: Variable,
    num_classes: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
    path_table: Variable | None = None,
    path_code: Variable | None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Variable:
    """Returns each row's hierarchical sigmoid loss: the sum over its label's path through a binary tree.

    A custom tree has `num_classes` inner nodes. `path_table` lists those on each path, padded with -1, and `path_code`
    the turn at each. As in Paddle, only a custom tree has a sparse gradient.
    """
    if num_classes is None or num_classes < (1 if is_custom else 2):
        raise ArgumentError(f"hsigmoid needs at least {1 if is_custom else 2} in num_classes, but got {num_classes}")
    if any((each is None) == bool(is_custom) for each in (path_table, path_code)):
        raise ArgumentError("hsigmoid takes path_table, path_code and is_custom=True together or not at all")
    helper = LayerHelper("hierarchical_sigmoid", input=input, param_attr=param_attr, bias_attr=bias_attr, name=name)
    weight, bias = _weights(helper, num_classes if is_custom else num_classes - 1)
    inputs = {"X": input, "W": weight, "Label": label, "PathTable": path_table, "PathCode": path_code, "Bias": bias}
    attrs = {"num_classes": num_classes, "is_sparse": is_custom and is_sparse}
    return helper.call("hierarchical_sigmoid", inputs, attrs)[0]


def _weights(helper: LayerHelper, rows: int) -> tuple[Variable, Variable | None]:
    x = helper.input()
    if len(x.shape) < 2 or x.shape[1] < 0:
        raise ArgumentError(f"{helper.layer_type} needs rows with a known size, but '{x.name}' is {x.spec}")
    return class_weights(helper.create_parameter, [rows, x.shape[1]], x.dtype, helper.param_attr, helper.bias_attr)


def class_weights(
    create: CreateParameter, shape: list[int], dtype: DTypeLike, param_attr: ParamAttrLike, bias_attr: ParamAttrLike
) -> tuple[Parameter, Parameter]:
    return create(param_attr, shape, dtype), create(bias_attr, [shape[0], 1], dtype, True)


def alias_tables(distribution: Sequence[float] | None, total: int) -> dict[str, np.ndarray]:
    """Builds the tables of Walker's alias method, which samples from a discrete distribution in constant time."""
    probabilities = np.asarray(() if distribution is None else distribution)
    if probabilities.shape != (total,) or not (probabilities >= 0).all():
        raise ArgumentError(f"custom_dist must list a probability for each of the {total} classes")
    shares = (probabilities.astype("float64") * total).tolist()
    aliases, thresholds = np.full(total, -1, "int32"), np.ones(total, "float32")
    large = deque(each for each in range(total) if shares[each] > 1)
    small = deque(each for each in range(total) if shares[each] < 1)
    while large and small:
        donor, filled = large.popleft(), small.popleft()
        aliases[filled], thresholds[filled] = donor, shares[filled]
        shares[donor] = shares[donor] + shares[filled] - 1
        if shares[donor] != 1:
            (large if shares[donor] > 1 else small).append(donor)
    return {
        "CustomDistProbs": probabilities.astype("float32"),
        "CustomDistAlias": aliases,
        "CustomDistAliasProbs": thresholds,
    }
