"""The `_helper` of a dygraph layer. Unlike `LayerHelper`, it gets the layer's arguments at each call."""

from collections.abc import Iterator

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class LayerObjectHelper(LayerHelperBase):
    def __init__(self, name: str) -> None:
        super().__init__(name, name)

    def iter_inputs_and_params(
        self, inputs_in: OneOrMany[Variable] | None, param_attr_in: OneOrMany[ParamAttrLike] | None = None
    ) -> Iterator[tuple[Variable, ParamAttrLike]]:
        inputs = self.variables([] if inputs_in is None else inputs_in)
        return zip(inputs, self.attr_for_each(len(inputs), param_attr_in))

    def input_dtype(self, inputs_in: OneOrMany[Variable] | None) -> VarType | None:
        return self.common_dtype(self.variables([] if inputs_in is None else inputs_in))

    def append_activation(
        self,
        input_var: Variable,
        act: str | None = None,
        use_cudnn: bool | None = None,
        use_mkl_dnn: bool | None = None,
    ) -> Variable:
        return self.finish(input_var, act)

    def is_instance(self, param: object, cls: type) -> None:
        if not isinstance(param, cls):
            raise ArgumentTypeError(f"{self.name} needs a {cls.__name__}, but got {type(param).__name__}")
