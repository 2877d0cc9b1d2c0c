"""The fleet that is built on DistributeTranspiler."""

from typing import Any

from oarlock.paddle.fluid.transpiler.distribute_transpiler import refuse


class DistributedTranspiler:
    """Raises: at any use, because oarlock has no parameter servers."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"this fleet's {name}")


fleet = DistributedTranspiler()
