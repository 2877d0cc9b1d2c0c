"""`oarlock.explain`."""

import collections
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass

from oarlock.eager.capture.entry import Entry, one_at_a_time
from oarlock.eager.capture.recording import Break
from oarlock.eager.tracer import Tracer
from oarlock.errors import DygraphModeError
from oarlock.ir.dispatch import current_builder
from oarlock.ir.program import Program
from oarlock.runtime.backends import find_backend

_MOST_SHOWN = 40
_OWN_ATTRIBUTES = r"\.(__\w+|_pending_load|_forward_\w+_hooks|_parameters|_scoped|_sub_layers)$|^(kw)?args$"


@dataclass(frozen=True)
class Explanation:
    """What capture made of one call. It prints as a report."""

    graphs: list[Program]
    guards: list[str]
    breaks: list[Break]  # each has a `reason`, and a `site` with a `file`, a `line` and its `source`

    def __str__(self) -> str:
        lines = [f"Graphs: {len(self.graphs)}" + ("; the call runs eagerly" if self.breaks else "")]
        for program in self.graphs:
            counts = collections.Counter(op.type for op in program.global_block().ops)
            lines.append(
                f"  {counts.total()} operators: " + ", ".join(f"{n} {name}" for name, n in counts.most_common())
            )
        lines += [f"Guards: {len(self.guards)}", *(f"  {guard}" for guard in self.guards[:_MOST_SHOWN])]
        lines += [f"  and {len(self.guards) - _MOST_SHOWN} more"] * (len(self.guards) > _MOST_SHOWN)
        lines.append(f"Breaks: {len(self.breaks)}")
        for each in self.breaks:
            lines += [f"  {each}", *([f"    {each.site.source}"] if each.site and each.site.source else [])]
        return "\n".join(lines)


def explain(function: Callable[..., object]) -> Callable[..., Explanation]:
    """A function that calls this one, or this Layer, once and eagerly, and reports what `compile` would capture."""

    def report(*args: object, **kwargs: object) -> Explanation:
        if not isinstance(tracer := current_builder(), Tracer):
            raise DygraphModeError("explain works only in dygraph mode", "Put it inside `with fluid.dygraph.guard():`.")
        with one_at_a_time:
            entry = Entry(tracer, function, args, kwargs, find_backend("plain"))
        named = _namer(getattr(function, "forward", function))
        guards = [f"{name} is {value}" for name, value in entry.surroundings.items() if not isinstance(value, tuple)]
        guards += sorted(
            {named(f"{guard.path} {guard.claim}") for guard in entry.guards if _is_telling(guard.path, guard.claim)},
            key=_depth,
        )
        breaks = [each._replace(reason=named(each.reason)) for each in entry.breaks]
        return Explanation([entry.region.program] if entry.region else [], guards, breaks)

    return report


def _is_telling(path: str, claim: str) -> bool:
    is_own = path.startswith(("a key of", "the objects", "__")) or re.search(_OWN_ATTRIBUTES, path)
    return bool(claim) and not is_own and claim != f"is {path}"


def _depth(guard: str) -> tuple[int, str]:
    return guard.count(".") + guard.count("["), guard


def _namer(function: Callable[..., object]) -> Callable[[str], str]:
    """Rewrites paths as the function's own code would spell them."""
    try:
        names = [
            each.name
            for each in inspect.signature(function).parameters.values()
            if each.kind <= each.POSITIONAL_OR_KEYWORD
        ]
    except (TypeError, ValueError):
        names = []

    def named(text: str) -> str:
        text = re.sub(r"\bargs\[(\d+)]", lambda found: (names[int(found[1]) :] or [found[0]])[0], text)
        text = re.sub(r"\bkwargs\['(\w+)']", r"\1", re.sub(r"\._(?:sub_layers|parameters)\['([^']+)']", r".\1", text))
        return re.sub(r"\bfunction(?=\.)", "self", text)

    return named
