"""The fleet that is built on DistributeTranspiler."""

from typing import Any

from oarlock.frontend.fleet.roles import refuse_parameter_servers


class DistributedTranspiler:
    """Raises: at any use, because oarlock has no parameter servers."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse_parameter_servers(f"this fleet's {name}")


fleet = DistributedTranspiler()
