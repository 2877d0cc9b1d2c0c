"""The block behind `LayerHelper` and the initializers in dygraph mode. It keeps nothing, and runs what is appended."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from oarlock.eager import watch
from oarlock.eager.operands import Inputs
from oarlock.eager.tensor import ParamBase, VarBase
from oarlock.errors import ArgumentError
from oarlock.ir import precision
from oarlock.ir.aliases import Attrs
from oarlock.ir.block import Block
from oarlock.ir.dialect import dialect
from oarlock.ir.program import Program
from oarlock.ir.types import Spec, VarType, as_dtype
from oarlock.ir.variable import Parameter, Variable, as_shape

if TYPE_CHECKING:
    from oarlock.eager.tracer import Tracer


Initializer = Callable[[VarBase, Block], object]
_T = TypeVar("_T", bound=VarBase)


class EagerBlock(Block):
    defers_initializers = False  # inside LazyGuard

    def __init__(self, program: Program, tracer: "Tracer") -> None:
        super().__init__(program, 0)
        self._tracer = tracer

    def all_parameters(self) -> list[Parameter]:
        return [*self._tracer.all_parameters()]

    def var(self, name: str) -> Variable:
        """Only parameters can be found by name."""
        found = [parameter for parameter in self.all_parameters() if parameter.name == name]
        return found[-1] if found else super().var(name)

    def create_var(self, *, initializer: Initializer | None = None, **fields: Any) -> VarBase:
        return self._filled(VarBase(stop_gradient=fields.pop("stop_gradient", False)), initializer, fields)

    def create_parameter(self, *, initializer: Initializer | None = None, **fields: Any) -> ParamBase:
        watch.interrupt(watch.BUILDS)
        if min(as_shape(fields["shape"]), default=0 if dialect().has_zero_dim else -1) < 0:
            raise ArgumentError(f"a parameter needs a known size on every axis, but got shape {list(fields['shape'])}")
        if precision.active and as_dtype(fields.get("dtype") or VarType.FP32) in precision.LOW:
            fields["dtype"] = VarType.FP32  # a layer takes its weights' dtype from its input
        fields.setdefault("optimize_attr", {"learning_rate": 1.0})
        is_stopped = bool(fields.pop("stop_gradient", False))
        with watch.paused():
            parameter = self._filled(ParamBase(stop_gradient=False), None, fields)
            parameter._init_func = initializer
            if not self.defers_initializers:
                parameter.initialize()
        parameter.track.stop |= is_stopped
        self._tracer.remember(parameter)
        return parameter

    def _filled(self, tensor: _T, initializer: Initializer | None, fields: dict[str, Any]) -> _T:
        shape, dtype = fields.pop("shape", None), fields.pop("dtype", None)
        tensor._declared = Spec(
            as_shape(() if shape is None else shape), VarType.FP32 if dtype is None else as_dtype(dtype)
        )
        for name, value in fields.items():
            if value is not None and name not in ("type", "lod_level"):
                setattr(tensor, name, value)
        if initializer is not None:
            initializer(tensor, self)
        return tensor

    def _insert_op(
        self,
        index: int,
        type: str,
        inputs: Inputs | None = None,
        outputs: Inputs | None = None,
        attrs: Attrs | None = None,
        **options: object,
    ) -> Any:
        self._tracer.trace_op(type, inputs or {}, outputs or {}, attrs or {}, bool(options.get("stop_gradient")))

    def append_op(
        self,
        type: str,
        inputs: Inputs | None = None,
        outputs: Inputs | None = None,
        attrs: Attrs | None = None,
        **options: object,
    ) -> Any:
        self._insert_op(0, type, inputs, outputs, attrs, **options)
