"""`WeightNormParamAttr` with 2.x's order of arguments."""

from typing import Any

from oarlock.paddle.fluid import param_attr


class WeightNormParamAttr(param_attr.WeightNormParamAttr):
    __doc__ = param_attr.WeightNormParamAttr.__doc__

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Any = None,
        learning_rate: Any = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: Any = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(
            dim, name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip=need_clip
        )
