"""Finds the parameters of a saved optimizer state after the network has been built again.

The state goes by generated names such as `linear_3.w_0`, whose counter depends on the layers made earlier in the
process. Building the same network again shifts the counters of each kind of layer by one amount.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from oarlock.errors import MismatchError
from oarlock.ir.variable import Variable

_GENERATED = re.compile(r"(?P<kind>.+?)_(?P<number>\d+)(?P<member>\.[wb]_\d+)(?P<rest>_.+)?")


def current_names(state: Mapping[str, object], parameters: Sequence[Variable]) -> dict[str, str]:
    """Maps the names in a state to those that they now have. It raises if more than one shift would fit."""
    by_name = {each.name: each for each in parameters}
    by_kind: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
    for match in filter(None, map(_GENERATED.fullmatch, state)):
        by_kind[match["kind"]].append(match)
    renamed: dict[str, str] = {}
    for kind, matches in by_kind.items():
        first = int(matches[0]["number"])
        numbers = {
            int(each["number"]) for each in filter(None, map(_GENERATED.fullmatch, by_name)) if each["kind"] == kind
        }
        shifts = [number - first for number in numbers if _fits(matches, number - first, state, by_name)]
        if 0 in shifts or not shifts:
            continue
        if len(shifts) > 1:
            shifts = [each for each in shifts if not any(by_name[_owner(m, each)].stop_gradient for m in matches)]
        if len(shifts) != 1:
            raise MismatchError(
                f"the state for '{_owner(matches[0], 0)}' would fit several parameters, which have new names",
                "Build the network inside `with paddle.utils.unique_name.guard():`, which starts the names again.",
            )
        renamed |= {match.string: _owner(match, shifts[0]) + (match["rest"] or "") for match in matches}
    return renamed


def _owner(match: re.Match[str], shift: int) -> str:
    return f"{match['kind']}_{int(match['number']) + shift}{match['member']}"


def _fits(
    matches: Iterable[re.Match[str]], shift: int, state: Mapping[str, object], by_name: Mapping[str, Variable]
) -> bool:
    for match in matches:
        owner, shape = by_name.get(_owner(match, shift)), tuple(getattr(state[match.string], "shape", (1,)))
        if owner is None or shape not in (tuple(owner.shape), (1,)):
            return False
    return True
