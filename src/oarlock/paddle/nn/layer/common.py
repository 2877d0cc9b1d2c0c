"""Dense layers, embeddings, dropout, reshaping and padding."""

from typing import TypeVar

from oarlock.eager import composites
from oarlock.frontend.default_dtype import get_default_dtype
from oarlock.frontend.dygraph.containers import allow_fusion
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import IntOrInts, ShapeOrTensor
from oarlock.ir.dispatch import current_builder
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, name_repr, unary
from oarlock.paddle.nn.functional.input import padding_row
from oarlock.paddle.nn.layer._functional import Functional, PrivateFunctional
from oarlock.paddle.nn.layer.activation import ReLU, Sigmoid, Tanh
from oarlock.paddle.nn.layer.resize import Fold, Unfold, Upsample, UpsamplingBilinear2D, UpsamplingNearest2D
from oarlock.paddle.tensor import unflatten

__all__ = [
    "AlphaDropout", "Bilinear", "CosineSimilarity", "Dropout", "Dropout2D", "Dropout3D", "Embedding", "Flatten", "Fold",
    "Identity", "Linear", "Pad1D", "Pad2D", "Pad3D", "Unflatten", "Unfold", "Upsample", "UpsamplingBilinear2D",
    "UpsamplingNearest2D", "ZeroPad2D",
]  # fmt: skip


class AlphaDropout(Functional, function=F.alpha_dropout, inputs="input"): ...


class CosineSimilarity(PrivateFunctional, function=F.cosine_similarity, inputs="x1 x2"): ...


class Dropout(Functional, function=F.dropout, inputs="input"): ...


class Dropout2D(Functional, function=F.dropout2d, inputs="input"): ...


class Dropout3D(Functional, function=F.dropout3d, inputs="input"): ...


_T = TypeVar("_T")


class Identity(Layer):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: _T) -> _T:
        return input


class Linear(Layer):
    """A fully connected layer: x @ weight + bias, over the last axis."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.name = name

    def forward(self, input: Variable) -> Variable:
        return F.linear(input, self.weight, self.bias, self.name)

    def _forward_with(self, input: Variable, act: str) -> Variable:
        return composites.linear(input, self.weight, self.bias, "linear", act)

    def extra_repr(self) -> str:
        return "in_features={}, out_features={}, dtype={}{}".format(
            *self.weight.shape, self._dtype, name_repr(self.name)
        )


allow_fusion(Linear, {"relu": ReLU, "sigmoid": Sigmoid, "tanh": Tanh})


class Bilinear(Layer):
    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        self._in1_features, self._in2_features, self._out_features = in1_features, in2_features, out_features
        self._weight_attr, self._bias_attr, self._name = weight_attr, bias_attr, name
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Variable, x2: Variable) -> Variable:
        return F.bilinear(x1, x2, self.weight, self.bias, self._name)

    def extra_repr(self) -> str:
        inputs = f"in1_features={self._in1_features}, in2_features={self._in2_features}"
        return f"{inputs}, out_features={self._out_features}, dtype={self._dtype}{name_repr(self._name)}"


class Embedding(Layer):
    _is_distributed = _remote_prefetch = False

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        sparse: bool = False,
        weight_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__(dtype=get_default_dtype())
        row = padding_row(padding_idx, num_embeddings)
        self._num_embeddings, self._embedding_dim = num_embeddings, embedding_dim
        self._padding_idx, self._sparse, self._name = padding_idx, sparse, name
        self._size, self._weight_attr = [num_embeddings, embedding_dim], weight_attr
        self.weight = self.create_parameter(self._size, weight_attr)
        if row >= 0 and current_builder().is_eager:
            values = self.weight.numpy()
            values[row] = 0
            self.weight.set_value(values)

    def forward(self, x: Variable) -> Variable:
        return F.embedding(x, self.weight, self._padding_idx, self._sparse, self._name)

    def extra_repr(self) -> str:
        padding = "" if self._padding_idx is None else f", padding_idx={self._padding_idx}"
        return f"{self._num_embeddings}, {self._embedding_dim}{padding}, sparse={self._sparse}{name_repr(self._name)}"


class Flatten(Layer):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Variable) -> Variable:
        return unary("flatten_contiguous_range", input, start_axis=self.start_axis, stop_axis=self.stop_axis)


class Unflatten(Layer):
    """Splits an axis into several, of the sizes in `shape`."""

    def __init__(self, axis: int, shape: ShapeOrTensor, name: Name = None) -> None:
        super().__init__()
        self.axis, self.shape, self.name = axis, shape, name

    def forward(self, input: Variable) -> Variable:
        return unflatten(input, self.axis, self.shape, self.name)

    def extra_repr(self) -> str:
        return f"axis={self.axis}, shape={self.shape}{name_repr(self.name)}"


class _Pad(Layer):
    def __init__(
        self, spatial: int, padding: IntOrInts | Variable, mode: str, value: float, data_format: str, name: Name
    ) -> None:
        super().__init__()
        self._pad = [padding] * 2 * spatial if isinstance(padding, int) else padding
        self._mode, self._value, self._data_format, self._name = mode, value, data_format, name

    def forward(self, x: Variable) -> Variable:
        return F.pad(x, self._pad, self._mode, self._value, self._data_format, self._name)

    def extra_repr(self) -> str:
        filling = f"mode={self._mode}, value={self._value}"
        return f"padding={self._pad}, {filling}, data_format={self._data_format}{name_repr(self._name)}"


class Pad1D(_Pad):
    def __init__(
        self,
        padding: IntOrInts | Variable,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: Name = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format, name)


class Pad2D(_Pad):
    def __init__(
        self,
        padding: IntOrInts | Variable,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format, name)


class Pad3D(_Pad):
    def __init__(
        self,
        padding: IntOrInts | Variable,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: Name = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format, name)


class ZeroPad2D(_Pad):
    def __init__(self, padding: IntOrInts | Variable, data_format: str = "NCHW", name: Name = None) -> None:
        super().__init__(2, padding, "constant", 0.0, data_format, name)

    def extra_repr(self) -> str:
        return f"padding={self._pad}, data_format={self._data_format}{name_repr(self._name)}"
