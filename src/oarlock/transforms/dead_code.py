"""Removes nodes that have no effect and whose results nothing needs."""

from oarlock.transforms.graph import Graph


def remove_dead_code(graph: Graph) -> None:
    """Removes dead nodes, and blanks the unread outputs of the others so that their kernels can skip work."""
    live, kept = set(graph.results()), []
    for node in reversed(graph.nodes):
        if node.has_effect or any(value in live for value in node.writes()):
            node.outputs = {slot: [v if v in live else None for v in values] for slot, values in node.outputs.items()}
            live.update(node.uses())
            kept.append(node)
    graph.nodes = kept[::-1]
    graph.state = {name: value for name, value in graph.state.items() if value in live or value.lod in live}
    graph.constants = {value: constant for value, constant in graph.constants.items() if value in live}
