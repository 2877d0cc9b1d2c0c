"""Layers' names: `net/MyNet_0` before 1.7, and `net_0` since. Old checkpoints go by them.

The first built-in layer that a program makes shows which generation it is of. By then the user's own layers around it
have their names, so if the release was guessed wrongly, the guess is changed and they are renamed.
"""

import re
import weakref
from typing import TYPE_CHECKING, Any

from oarlock import settings
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentTypeError
from oarlock.paddle.fluid import unique_name

if TYPE_CHECKING:
    from oarlock.paddle.fluid.dygraph.layers import Layer


class _Ledger:
    """What has been named inside one `unique_name.guard`, such as that of `dygraph.guard`."""

    def __init__(self) -> None:
        self.is_settled = False
        self.scopes: weakref.WeakKeyDictionary[Layer, str] = weakref.WeakKeyDictionary()
        self.renamed: dict[str, str] = {}

    def current(self, name: str) -> str:
        """The program may still hold a name from before, or have made another from it."""
        for old in sorted(self.renamed, key=len, reverse=True):
            if name.startswith(old) and not name[len(old) :][:1].isdigit():
                return self.renamed[old] + name[len(old) :]
        return name


_ledgers: weakref.WeakKeyDictionary[Any, _Ledger] = weakref.WeakKeyDictionary()


def _ledger() -> _Ledger:
    return _ledgers.setdefault(unique_name.dygraph_parameter_name_checker, _Ledger())


def is_scoped() -> bool:
    return settings.current().release.scoped_names


def snake_case(kind: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", kind).lower()


def name_for(layer: "Layer", name_scope: Any, scoped: bool) -> str:
    kind, ledger = type(layer).__name__, _ledger()
    if name_scope is None:
        return unique_name.generate(snake_case(kind))
    if not isinstance(name_scope, str):
        raise ArgumentTypeError(f"{kind}: name_scope must be a string, but got {name_scope!r}")
    if not ledger.is_settled:
        ledger.scopes[layer] = name_scope
    name_scope = ledger.current(name_scope)
    return unique_name.generate(f"{name_scope}/{kind}" if scoped else name_scope)


def settle(scoped: bool) -> None:
    """Called as a built-in layer is made in one of the two forms."""
    ledger, now = _ledger(), settings.current()
    if ledger.is_settled:
        return
    ledger.is_settled = True
    if now.chosen_release or now.guessed_release == "2.4" or is_scoped() == scoped:
        return
    settings.guess_release("1.6" if scoped else "1.8")
    for layer, name_scope in ledger.scopes.items():
        old, new = layer._full_name, name_for(layer, name_scope, scoped)
        layer._take_name(new, scoped)
        ledger.renamed[old] = new
        for parameter in layer._parameters.values():
            if isinstance(parameter, VarBase):
                parameter.name = _parameter_name(parameter.name, old, new, scoped)


def _parameter_name(name: str, old: str, new: str, scoped: bool) -> str:
    own = name.removeprefix(f"{old}.")
    if own != name and re.fullmatch(r"[wb]_\d+", own):
        return unique_name.generate(f"{new}.{own[0]}")
    return f"{new}.{own}" if scoped else own
