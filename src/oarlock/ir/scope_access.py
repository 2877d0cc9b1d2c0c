"""How a Variable or a Program reaches its values. The IR knows no scopes, so the API tree supplies this."""

from collections.abc import Mapping
from typing import Any, Protocol


class ScopeAccess(Protocol):
    def get_value(self, variable: Any, scope: Any) -> Any: ...
    def state_dict(self, program: Any, mode: str, scope: Any) -> dict[str, Any]: ...
    def set_value(self, variable: Any, value: Any, scope: Any) -> None: ...
    def set_state_dict(self, program: Any, state_dict: Mapping[str, Any], scope: Any) -> None: ...


current: ScopeAccess


def switch(access: ScopeAccess) -> None:
    global current
    current = access
