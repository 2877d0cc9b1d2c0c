"""The fleet that is built on DistributeTranspiler."""

from typing import NoReturn

from oarlock.frontend.fleet.roles import refuse_parameter_servers


class DistributedTranspiler:
    """Raises: at any use, because oarlock has no parameter servers."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse_parameter_servers(f"this fleet's {name}")


fleet = DistributedTranspiler()
