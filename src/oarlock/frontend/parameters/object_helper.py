"""A layer object's `_helper`. Unlike a layer function's, it is given the arguments at each use."""

from collections.abc import Iterator
from typing import Any

from oarlock.errors import ArgumentTypeError
from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable


class LayerObjectHelper(LayerHelperBase):
    def __init__(self, name: str) -> None:
        super().__init__(name, name)

    def iter_inputs_and_params(self, inputs_in: Any, param_attr_in: Any = None) -> Iterator[tuple[Variable, Any]]:
        inputs = self.variables([] if inputs_in is None else inputs_in)
        return zip(inputs, self.attr_for_each(len(inputs), param_attr_in))

    def input_dtype(self, inputs_in: Any) -> VarType | None:
        return self.common_dtype(self.variables([] if inputs_in is None else inputs_in))

    def append_activation(
        self, input_var: Variable, act: str | None = None, use_cudnn: Any = None, use_mkl_dnn: Any = None
    ) -> Variable:
        return self.finish(input_var, act)

    def is_instance(self, param: Any, cls: type) -> None:
        if not isinstance(param, cls):
            raise ArgumentTypeError(f"{self.name} needs a {cls.__name__}, but got {type(param).__name__}")
