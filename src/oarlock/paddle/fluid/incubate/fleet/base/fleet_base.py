"""The object that stands for a cluster."""

from typing import Any, NoReturn

from oarlock.paddle.fluid.transpiler.distribute_transpiler import refuse


class Fleet:
    """Raises: at any use, because oarlock trains on one machine."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"fleet.{name}")

    def init(self, role_maker: Any = None) -> NoReturn:
        refuse("fleet.init")
