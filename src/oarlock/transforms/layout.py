"""Keeps a program's images and filters channels-last, the layout that oneDNN's convolutions need no copy for."""

from torch import Tensor

from oarlock.kernels import layout
from oarlock.ops.define import fused
from oarlock.transforms.graph import Graph, Node, Value, apply


@fused("channels_last: X -> Out", view=True)
def channels_last(x: Tensor) -> Tensor:
    return layout.channels_last(x)


def choose_layout(graph: Graph) -> None:
    """Converts each image to channels-last where it enters the graph, and each filter once, in the scope."""
    stored = set(graph.state.values())
    inside: set[Value] = set()
    converted: dict[Value, Value] = {}
    nodes: list[Node] = []
    for node in graph.nodes:
        if (node.definition.forward or node.definition).layout == "prefers":
            image, weight = node.input("Input"), node.input("Filter")
            if weight in stored:
                graph.channels_last.add(weight.name)
            if node.attrs["data_format"] != "NHWC" and image not in inside:
                if image not in converted:
                    conversion, converted[image] = apply(channels_last, image, node.source)
                    nodes.append(conversion)
                node.inputs["Input"] = [converted[image]]
            inside.update(node.writes())
        elif node.definition.layout == "keeps" and any(value in inside for value in node.reads()):
            inside.update(node.writes())
        nodes.append(node)
    graph.nodes = nodes
