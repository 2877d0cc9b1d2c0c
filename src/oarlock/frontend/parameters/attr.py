"""How a layer's parameter is named, initialised and trained."""

from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from oarlock.errors import ArgumentError, ArgumentTypeError, UnsupportedError
from oarlock.frontend.parameters.initializers import Initializer
from oarlock.ir.block import Block
from oarlock.ir.variable import Variable

if TYPE_CHECKING:
    from oarlock.frontend.optim.clipping import GradientClipBase


class WeightDecayRegularizer:
    """The base class of weight decay, such as `L2Decay`."""

    def __call__(self, param: Variable, grad: Variable, block: Block) -> Variable:
        """Returns the term to add to the parameter's gradient."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class ParamAttr:
    """A parameter's name, initializer and training options.

    `learning_rate` multiplies the optimizer's. Layers that are given the same `name` share the parameter.
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float | Variable = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: "bool | GradientClipBase | None" = True,
        gradient_clip: "GradientClipBase | bool | None" = None,
        need_clip: bool = True,
    ) -> None:
        if isinstance(gradient_clip, bool) and isinstance(do_model_average, bool):  # 2.x has `need_clip` seventh
            need_clip, gradient_clip = gradient_clip, None
        if not isinstance(do_model_average, (bool, int)) and not hasattr(gradient_clip, "_clip"):
            # Before 1.8 these two came the other way round.
            do_model_average, gradient_clip = gradient_clip is None or gradient_clip, do_model_average
        if name is not None and not isinstance(name, str):
            raise ArgumentTypeError(f"a parameter's name must be a string, but got {name!r}")
        if name == "":
            raise ArgumentError("a parameter's name must not be empty")
        if initializer is not None and (isinstance(initializer, type) or not callable(initializer)):
            raise ArgumentTypeError(f"expected an initializer such as Xavier(), but got {initializer!r}")
        self.name = name
        self.initializer = initializer
        self.learning_rate = learning_rate
        self.regularizer = regularizer
        self.trainable = trainable
        self.do_model_average = do_model_average
        self.gradient_clip = gradient_clip
        self.need_clip = need_clip

    @staticmethod
    def _to_attr(arg: object) -> "ParamAttr | Any":
        """Converts a ParamAttrLike to a ParamAttr, and a list of them to a list. False, for no parameter, stays."""
        if arg is None or arg is True:
            return ParamAttr()
        if arg is False or isinstance(arg, ParamAttr):
            return arg
        if isinstance(arg, (list, tuple)):
            return [ParamAttr._to_attr(each) for each in arg]
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        if isinstance(arg, Initializer):
            return ParamAttr(initializer=arg)
        if isinstance(arg, WeightDecayRegularizer):
            return ParamAttr(regularizer=arg)
        raise ArgumentTypeError(f"expected a ParamAttr, a name, an initializer or False, but got {arg!r}")


# What a layer's `param_attr` or `bias_attr` accepts: a ParamAttr, one of its fields alone, or False for no parameter.
ParamAttrLike: TypeAlias = ParamAttr | str | Initializer | WeightDecayRegularizer | bool | None


class WeightNormParamAttr(ParamAttr):
    """A ParamAttr that applies weight normalization.

    The weight is g * v / |v|, for parameters `<name>_g` and `<name>_v`. The norm is over every axis but `dim`.

    Raises: in dygraph mode, where the weight would be computed only once, and for `need_clip=False`.
    """

    params_with_weight_norm: ClassVar[list[Variable]] = []

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float | Variable = 1.0,
        regularizer: WeightDecayRegularizer | None = None,
        trainable: bool = True,
        do_model_average: "bool | GradientClipBase | None" = False,
        gradient_clip: "GradientClipBase | bool | None" = None,
        need_clip: bool = True,
    ) -> None:
        super().__init__(name, initializer, learning_rate, regularizer, trainable, do_model_average, gradient_clip)
        if not need_clip:
            raise UnsupportedError("WeightNormParamAttr does not support need_clip=False")
        self.dim = dim
