"""The pattern matcher and the rewrite driver, on graphs that are built without a Program."""

import numpy as np
import pytest
import torch
from recorded.harness import rand

from oarlock.errors import ArgumentError, RunError
from oarlock.ir.types import Spec, VarType
from oarlock.ops.define import fused
from oarlock.runtime.backends import find_backend
from oarlock.runtime.lod_tensor import Cell
from oarlock.runtime.plan import Plan
from oarlock.runtime.scope import Scope
from oarlock.transforms.builder import GraphBuilder
from oarlock.transforms.graph import Node
from oarlock.transforms.patterns import Either, Op, Var
from oarlock.transforms.rewrite import rewrite, rule


def floats(*shape):
    return Spec(shape, VarType.FP32)


def run(graph, *feeds, **weights):
    scope = Scope()
    for name, array in weights.items():
        scope.var(name).get_tensor().set(array)
    plan = Plan(None, graph, "cpu", True, find_backend(None))
    return [cell.value.numpy() for cell in plan.run([Cell(torch.tensor(each)) for each in feeds], scope)]


def types(graph):
    return [node.type for node in graph.nodes]


def dense_layer():
    builder = GraphBuilder()
    x, w, b = builder.feed("x", floats(-1, 3)), builder.weight("w", floats(3, 2)), builder.weight("b", floats(2))
    product = builder.add("matmul_v2", {"X": x, "Y": w}).result
    biased = builder.add("elementwise_add", {"X": product, "Y": b}).result
    builder.graph.fetches = [builder.add("tanh", {"X": biased}).result]
    return builder.graph


def test_a_graph_is_built_optimized_and_run_without_a_program():
    graph, x, w, b = dense_layer(), rand(4, 3), rand(3, 2, salt=1), rand(2, salt=2)
    assert graph.fetches[0].spec == floats(-1, 2)
    np.testing.assert_allclose(run(graph, x, w=w, b=b)[0], np.tanh(x @ w + b), atol=1e-6)
    assert types(graph) == ["linear"]


def test_mistakes_in_such_a_graph_are_explained():
    builder = GraphBuilder()
    x = builder.feed("x", floats(-1, 3))
    with pytest.raises(ArgumentError, match="mul: each row of X has 3 values, but Y expects 4"):
        builder.add("mul", {"X": x, "Y": builder.weight("w", floats(4, 2))})
    with pytest.raises(ArgumentError, match="relu has no input Input"):
        builder.add("relu", {"Input": x})
    with pytest.raises(RunError, match="'b' has no value"):
        run(dense_layer(), rand(4, 3), w=rand(3, 2))


@fused("gated: X Y Z? -> Out")
def gated(x, y, z):
    return x * (y if z is None else y + z).sigmoid()


X, Y = Var("x"), Var("y")


@rule(Op("elementwise_mul", X, Op("sigmoid", Either(Op("elementwise_add", Y, Var("z")), Y)), axis=-1).commuted())
def gate(root, x, y, z):
    return Node(gated, {"X": [x], "Y": [y], "Z": [z] if z else []}, root.outputs)


def gates(adds=True, swapped=False, fetched=()):
    builder = GraphBuilder()
    x, y = builder.feed("x", floats(2)), builder.feed("y", floats(2))
    values = {"sum": builder.add("elementwise_add", {"X": y, "Y": y}).result if adds else y}
    values["gate"] = builder.add("sigmoid", {"X": values["sum"]}).result
    out = builder.add("elementwise_mul", dict(zip("YX" if swapped else "XY", (x, values["gate"])))).result
    builder.graph.fetches = [out, *(values[name] for name in fetched)]
    return builder.graph


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, ["gated"]),
        ({"swapped": True}, ["gated"]),
        ({"adds": False}, ["gated"]),
        ({"fetched": ["sum"]}, ["elementwise_add", "gated"]),
        ({"fetched": ["gate"]}, ["elementwise_add", "sigmoid", "elementwise_mul"]),
    ],
)
def test_the_longest_match_that_loses_nothing_is_taken(options, left):
    graph, x, y = gates(**options), rand(2), rand(2, salt=1)
    rewrite(graph, [gate])
    assert types(graph) == left
    expected = x / (1 + np.exp(-y * (1 + options.get("adds", True))))
    np.testing.assert_allclose(run(graph, x, y)[0], expected, atol=1e-6)


def test_a_replacement_may_not_read_what_it_removes():
    builder = GraphBuilder()
    gate_value = builder.add("sigmoid", {"X": builder.feed("x", floats(2))}).result
    builder.graph.fetches = [builder.add("elementwise_mul", {"X": gate_value, "Y": gate_value}).result]
    rewrite(builder.graph, [gate])
    assert types(builder.graph) == ["sigmoid", "elementwise_mul"]


@pytest.mark.parametrize(("second", "by_tensor", "matches"), [("x", False, 1), ("y", False, 0), ("x", True, 0)])
def test_a_name_is_one_value_and_an_attribute_is_a_constant(second, by_tensor, matches):
    builder, seen = GraphBuilder(), []
    feeds = {name: builder.feed(name, floats(1)) for name in "xy"}
    scaled = builder.add("scale", {"X": feeds[second]} | ({"ScaleTensor": feeds["y"]} if by_tensor else {})).result
    builder.add("sum", {"X": [feeds["x"], scaled]})
    rewrite(builder.graph, [rule(Op("sum", [X, Op("scale", X, scale=1)]))(lambda x: seen.append(x))])
    assert seen == [feeds["x"]] * matches
