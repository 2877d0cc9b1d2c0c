"""The ways to pool a window of an image, or the steps of a sequence."""

__all__ = ["Avg", "BasePool", "CudnnAvg", "CudnnAvgInclPad", "CudnnMax", "Max", "MaxWithMask", "SquareRootN", "Sum"]


class BasePool:
    def __init__(self, name: str) -> None:
        self.name = name


class Max(BasePool):
    def __init__(self, output_max_index: bool | None = None) -> None:
        super().__init__("max")
        self.output_max_index = output_max_index


class Avg(BasePool):
    STRATEGY_AVG, STRATEGY_SUM, STRATEGY_SQROOTN = "average", "sum", "squarerootn"

    def __init__(self, strategy: str = STRATEGY_AVG) -> None:
        super().__init__("average")
        self.strategy = strategy


class Sum(Avg):
    def __init__(self) -> None:
        super().__init__(Avg.STRATEGY_SUM)


class SquareRootN(Avg):
    def __init__(self) -> None:
        super().__init__(Avg.STRATEGY_SQROOTN)


class MaxWithMask(BasePool):
    def __init__(self) -> None:
        super().__init__("max-pool-with-mask")


class CudnnMax(BasePool):
    def __init__(self) -> None:
        super().__init__("cudnn-max-pool")


class CudnnAvg(BasePool):
    def __init__(self) -> None:
        super().__init__("cudnn-avg-pool")


class CudnnAvgInclPad(BasePool):
    def __init__(self) -> None:
        super().__init__("cudnn-avg-incl-pad-pool")
