"""What a layer needs in order to name its variables and create its parameters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from oarlock.eager.composites import bias_activation
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import default_dtype, unique_name
from oarlock.frontend.parameters.attr import ParamAttr, ParamAttrLike, WeightNormParamAttr
from oarlock.frontend.parameters.initializers import Constant, Initializer, Xavier, global_initializers
from oarlock.frontend.parameters.weight_norm import normalized_weight
from oarlock.ir.aliases import Attrs, DTypeLike, OneOrMany
from oarlock.ir.defaults import default_startup_program
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.types import FLOATING, VarType, as_dtype, dtype_name
from oarlock.ir.variable import Parameter, Variable


class CreateParameter(Protocol):
    """The `create_parameter` method of a helper or of a dygraph layer, so that both can share code."""

    def __call__(
        self,
        attr: ParamAttrLike,
        shape: Sequence[int],
        dtype: DTypeLike,
        /,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Parameter: ...


class LayerHelperBase:
    """The base of `LayerHelper`, for layer functions, and of `LayerObjectHelper`, for dygraph layers."""

    get_default_dtype = staticmethod(default_dtype.get_default_dtype)
    set_default_dtype = staticmethod(default_dtype.set_default_dtype)

    def __init__(self, name: str, layer_type: str) -> None:
        self.name, self.layer_type = name, layer_type

    @property
    def main_program(self) -> Program:
        return current_builder().program

    @property
    def startup_program(self) -> Program:
        return default_startup_program()

    def call(self, op_type: str, inputs: Mapping[str, object], attrs: Attrs | None = None, **out: object) -> Any:
        """Applies an operator, with new outputs named after this layer."""
        return call(op_type, inputs, attrs, out=out, key=f"{self.name}.tmp")

    def append_op(self, *args: Any, **kwargs: Any) -> Operator:
        return self.main_program.current_block().append_op(*args, **kwargs)

    def to_variable(self, value: object) -> object:
        """Converts an array to a tensor in dygraph mode, and returns anything else unchanged."""
        builder: Any = current_builder()
        return builder.tensor(value) if builder.is_eager and isinstance(value, np.ndarray) else value

    def variables(self, given: object, argument: str = "input") -> list[Variable]:
        """Returns one input or several as a list, after checking that each is a Variable."""
        inputs = []
        for each in map(self.to_variable, given if isinstance(given, (list, tuple)) else [given]):
            if not isinstance(each, Variable):
                kind = type(each).__name__
                raise ArgumentTypeError(f"{self.layer_type}: {argument} must be a Variable, but got {kind}")
            inputs.append(each)
        return inputs

    def one_variable(self, given: object, argument: str = "input") -> Variable:
        inputs = self.variables(given, argument)
        if len(inputs) != 1:
            raise ArgumentError(f"{self.layer_type} takes one input, but got {len(inputs)}")
        return inputs[0]

    def common_dtype(self, inputs: Iterable[Variable]) -> VarType | None:
        dtypes = dict.fromkeys(each.dtype for each in inputs)
        if len(dtypes) > 1:
            raise ArgumentError(f"{self.layer_type}: the inputs mix {' and '.join(map(dtype_name, dtypes))}")
        return next(iter(dtypes), None)

    def attr_for_each(self, length: int, param_attr: OneOrMany[ParamAttrLike]) -> list[ParamAttrLike]:
        given = param_attr if isinstance(param_attr, (list, tuple)) else [param_attr]
        attrs: list[ParamAttrLike] = [ParamAttr._to_attr(each) for each in given]
        if len(attrs) not in (1, length):
            raise ArgumentError(f"{self.layer_type} has {length} inputs, but got {len(attrs)} in param_attr")
        return attrs * length if len(attrs) == 1 else attrs

    def create_parameter(
        self,
        attr: ParamAttrLike,
        shape: Iterable[int],
        dtype: DTypeLike,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        stop_gradient: bool = False,
        type: VarType = VarType.LOD_TENSOR,
    ) -> Parameter | Any:
        """Declares a parameter in the main program and its initializer in the startup program.

        Returns None if `attr` is False.
        """
        attr = ParamAttr._to_attr(attr)
        if attr is False:
            return None
        if not isinstance(attr, ParamAttr):
            raise ArgumentTypeError(f"{self.layer_type} takes one ParamAttr for each parameter, not a list")
        initializer = attr.initializer or global_initializers.get(bool(is_bias)) or default_initializer
        if initializer is None:
            if as_dtype(dtype) not in FLOATING:
                raise ArgumentTypeError(f"{self.layer_type} needs floating-point input, but got {dtype_name(dtype)}")
            initializer = Constant(0.0) if is_bias else Xavier()
        name = attr.name or unique_name.generate(f"{self.name}.{'b' if is_bias else 'w'}")
        if isinstance(attr, WeightNormParamAttr):
            return normalized_weight(self, attr, name, list(shape), dtype, initializer)
        fields: dict[str, object] = {
            "name": name,
            "shape": list(shape),
            "dtype": dtype,
            "type": type,
            "trainable": attr.trainable,
            "optimize_attr": {"learning_rate": attr.learning_rate},
            "regularizer": attr.regularizer,
            "gradient_clip_attr": attr.gradient_clip,
            "do_model_average": attr.do_model_average,
            "need_clip": attr.need_clip,
        }
        if current_builder().is_eager:
            unique_name.claim_for_parameter(name)
            block = self.main_program.global_block()
            return block.create_parameter(initializer=initializer, stop_gradient=stop_gradient, **fields)
        self.startup_program.global_block().create_parameter(initializer=initializer, **fields)
        return self.main_program.global_block().create_parameter(**fields)

    def get_parameter(self, name: str) -> Parameter:
        found = self.main_program.global_block().var(name)
        if not isinstance(found, Parameter):
            raise ArgumentError(f"'{name}' is not a parameter")
        return found

    def create_variable_for_type_inference(self, dtype: DTypeLike | None, stop_gradient: bool = False) -> Variable:
        return self.create_variable(
            name=unique_name.generate(f"{self.name}.tmp"), dtype=dtype, stop_gradient=stop_gradient
        )

    def create_variable(self, **fields: Any) -> Variable:
        return self.main_program.current_block().create_var(**fields)

    def create_global_variable(self, persistable: bool = False, **fields: Any) -> Variable:
        return self.main_program.global_block().create_var(persistable=persistable, **fields)

    def create_or_get_global_variable(self, name: str, **fields: Any) -> tuple[Variable, bool]:
        """Returns the variable of that name, and whether it had to be created."""
        block = self.main_program.global_block()
        if block.has_var(name):
            return block.var(name), False
        return self.create_global_variable(name=name, **fields), True

    def set_variable_initializer(self, var: Variable, initializer: Initializer) -> None:
        if current_builder().is_eager:
            initializer(var, self.main_program.global_block())
            return
        self.startup_program.global_block().create_var(
            name=var.name, type=var.type, dtype=var.dtype, shape=var.shape, persistable=True, initializer=initializer
        )

    def finish(self, x: Variable, act: str | None, bias: Variable | None = None, axis: int = 1) -> Variable:
        """Returns act(x + bias). The bias's axes line up with those of x from `axis` on."""
        return bias_activation(x, bias, axis, act, f"{self.name}.tmp")
