"""The names whose arguments come in another order than in fluid."""

from oarlock.frontend.layers import effects
from oarlock.frontend.optim.regularizers import WeightDecayRegularizer
from oarlock.frontend.parameters import attr
from oarlock.frontend.parameters.initializers import Initializer
from oarlock.ir.variable import Variable


class WeightNormParamAttr(attr.WeightNormParamAttr):
    __doc__ = attr.WeightNormParamAttr.__doc__

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: bool | None = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(
            dim, name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip=need_clip
        )


def Print(
    input: Variable,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Variable:
    shown = print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_lod
    return effects.Print(input, first_n, message, summarize, *shown, print_phase, print_tensor_layout)


Print.__doc__ = effects.Print.__doc__
