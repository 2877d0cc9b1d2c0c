"""Computes embedding(ids) @ weight once for each distinct id, and then repeats the rows."""

from collections import defaultdict

from oarlock.ops.fused.distinct_ids import distinct_ids, gather_repeats, repeat_rows
from oarlock.ops.math.matrix import matrix_product, row_axes
from oarlock.ops.nn import embedding
from oarlock.ops.nn.composites import linear
from oarlock.transforms.graph import Graph, Node, UseDef, Value


def share_repeated_ids(graph: Graph) -> None:
    stored = graph.stored()
    lookups = [node for node in graph.nodes if node.definition is embedding.lookup and node.input("W") in stored]
    if not lookups or _shows_unmerged_rows(graph):
        return
    uses = UseDef(graph)
    gradients = defaultdict(list)
    for node in graph.nodes:
        gradients[node.forward].append(node)

    before: dict[Node, Node] = {}
    after: dict[Node, Node] = {}
    for lookup in lookups:
        (rows,) = lookup.writes()
        products = uses.users(rows)
        if rows in uses.results or not all(_is_projection(node, lookup, stored) for node in products):
            continue
        leading = set(map(_leading, products))
        backward = [node for node in products if node.definition.forward]
        if len(leading) != 1 or not _leads_to(gradients[lookup], backward, uses):
            continue
        ids = lookup.input("Ids")
        distinct, places = Value(ids.name, ids.spec), Value(f"{ids.name}.places", ids.spec)
        outputs: dict[str, list[Value | None]] = {"Out": [distinct], "Places": [places]}
        before[lookup] = Node(distinct_ids, {"X": [ids]}, outputs, {"leading": leading.pop()}, lookup.source)
        for node in (lookup, *gradients[lookup]):
            node.substitute({ids: distinct})
        for node in products:
            whole = node.input("Out@GRAD") if node in backward else next(node.writes())
            short = whole.new_version()
            if node in backward:
                before[node] = Node(
                    gather_repeats, {"X": [whole], "Places": [places]}, {"Out": [short]}, {}, node.source
                )
                node.substitute({whole: short})
            else:
                after[node] = Node(repeat_rows, {"X": [short], "Places": [places]}, node.outputs, {}, node.source)
                node.outputs = {"Out": [short]}
    graph.nodes = [each for node in graph.nodes for each in (before.get(node), node, after.get(node)) if each]


def _shows_unmerged_rows(graph: Graph) -> bool:
    """Whether the program can see a sparse gradient's rows, of which this pass would leave fewer."""
    merged = {value for node in graph.nodes if node.type == "merge_selected_rows" for value in node.writes()}
    return any(node.type == "get_tensor_from_selected_rows" and node.input("X") not in merged for node in graph.nodes)


def _leading(node: Node) -> int:
    """For a product by a weight or its gradient, how many axes hold rows. It is below 1 if only a run can tell."""
    if node.definition.forward is matrix_product:
        return row_axes(node.attrs) or 0
    return node.attrs["x_num_col_dims"] if node.definition is linear else 0


def _is_projection(node: Node, lookup: Node, stored: set[Value]) -> bool:
    """Whether it multiplies each row that was looked up by a weight, or is the gradient of that."""
    if _leading(node) < 1:
        return False
    weight, table = node.input("Y"), lookup.input("W").spec
    return weight in stored and weight.spec.rank == 2 and weight.spec.shape[:1] == table.shape[1:]


def _leads_to(lookup_gradients: list[Node], backward: list[Node], uses: UseDef) -> bool:
    """Whether the products' gradients for the rows make up the lookup's, and go nowhere else."""
    parts = [value for node in backward for value in node.outputs.get("X@GRAD", ()) if value]
    if not all(uses.is_used_once(part) and part not in uses.results for part in parts):
        return False
    if len(parts) > 1:
        (total,) = uses.users(parts[0])
        if total.type != "sum" or set(total.reads()) != set(parts) or total.result in uses.results:
            return False
        parts = list(total.writes())
    return [user for value in parts for user in uses.users(value)] == lookup_gradients
