"""Layers whose weights are more than a matrix: bilinear products, tree convolution and spectral normalization."""

import math
from collections.abc import Sequence
from typing import Any

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import Create, channels_of, without_gradient
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.frontend.parameters.initializers import Normal
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable

__all__ = ["bilinear_tensor_product", "spectral_norm", "tree_conv"]


def bilinear_tensor_product(
    x: Variable,
    y: Variable,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Variable:
    """out[n, k] = act(x[n] @ w[k] @ y[n] + b[k])."""
    helper = LayerHelper("bilinear_tensor_product", name=name)
    x, y = helper.variables([x, y])
    shape = [size, *(channels_of(each, helper.layer_type, "NC", 2) for each in (x, y))]
    weight, bias = bilinear_weights(helper.create_parameter, shape, x.dtype, param_attr, bias_attr)
    return helper.finish(helper.call(helper.layer_type, {"X": x, "Y": y, "Weight": weight, "Bias": bias}), act)


def bilinear_weights(create: Create, shape: list[int], dtype: Any, param_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    return create(param_attr, shape, dtype), create(bias_attr, [1, shape[0]], dtype, True)


def spectral_norm(
    weight: Variable, dim: int = 0, power_iters: int = 1, eps: float = 1e-12, name: str | None = None
) -> Variable:
    """The weight over its largest singular value, as a matrix with a row for each index of axis `dim`."""
    helper = LayerHelper("spectral_norm", name=name)
    weight = helper.one_variable(weight, "weight")
    u, v = singular_guesses(helper.create_parameter, weight.shape, dim, weight.dtype)
    attrs = {"dim": dim, "power_iters": power_iters, "eps": eps}
    return call("spectral_norm", {"Weight": weight, "U": u, "V": v}, attrs, key="_generated_var")


def singular_guesses(create: Create, shape: Sequence[int], dim: int, dtype: Any) -> list[Any]:
    if dim not in (0, 1) or len(shape) < 2 or min(shape) <= 0:
        raise ArgumentError(
            f"spectral_norm needs dim 0 or 1 and two or more known sizes, but got {dim} and {list(shape)}"
        )
    sizes = shape[dim], math.prod(shape) // shape[dim]
    return [without_gradient(create(None, [size], dtype, False, Normal(0.0, 1.0))) for size in sizes]


def tree_conv(
    nodes_vector: Variable,
    edge_set: Variable,
    output_size: int,
    num_filters: int = 1,
    max_depth: int = 2,
    act: str | None = "tanh",
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Variable:
    """Nodes [trees, n, features] give [trees, n, output_size, num_filters].

    Each edge is a parent and a child, numbered from 1. Zeros pad the list.
    """
    helper = LayerHelper("tree_conv", bias_attr=bias_attr, name=name)
    nodes = helper.one_variable(nodes_vector, "nodes_vector")
    shape = [channels_of(nodes, "tree_conv", "NLC", 3), 3, output_size, num_filters]
    inputs = {
        "NodesVector": nodes,
        "EdgeSet": edge_set,
        "Filter": helper.create_parameter(param_attr, shape, nodes.dtype),
    }
    return helper.finish(helper.append_bias_op(helper.call("tree_conv", inputs, {"max_depth": max_depth})), act)
