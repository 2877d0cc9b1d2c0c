"""Dense layers, embeddings, dropout and padding."""

from typing import TypeVar

from oarlock.eager import composites
from oarlock.frontend.dygraph.containers import allow_fusion
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.parameters.attr import ParamAttrLike
from oarlock.ir.aliases import IntOrInts
from oarlock.ir.dispatch import current_builder
from oarlock.ir.types import dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle.nn import functional as F
from oarlock.paddle.nn._steps import Name, unary
from oarlock.paddle.nn.functional.common import padding_row
from oarlock.paddle.nn.layer._functional import Functional
from oarlock.paddle.nn.layer.activation import ReLU, Sigmoid, Tanh

__all__ = [
    "AlphaDropout", "Bilinear", "CosineSimilarity", "Dropout", "Dropout2D", "Dropout3D", "Embedding", "Flatten",
    "Identity", "Linear", "Pad1D", "Pad2D", "Pad3D", "PairwiseDistance", "ZeroPad2D",
]  # fmt: skip


class AlphaDropout(Functional, function=F.alpha_dropout): ...


class CosineSimilarity(Functional, function=F.cosine_similarity, inputs=2): ...


class Dropout(Functional, function=F.dropout): ...


class Dropout2D(Functional, function=F.dropout2d): ...


class Dropout3D(Functional, function=F.dropout3d): ...


class PairwiseDistance(Functional, function=F.pairwise_distance, inputs=2): ...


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
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.name = name

    def forward(self, input: Variable) -> Variable:
        return F.linear(input, self.weight, self.bias, self.name)

    def _forward_with(self, input: Variable, act: str) -> Variable:
        return composites.linear(input, self.weight, self.bias, "linear", act)

    def extra_repr(self) -> str:
        return "in_features={}, out_features={}, dtype={}".format(*self.weight.shape, dtype_name(self.weight.dtype))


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
        super().__init__()
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Variable, x2: Variable) -> Variable:
        return F.bilinear(x1, x2, self.weight, self.bias)


class Embedding(Layer):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        sparse: bool = False,
        weight_attr: ParamAttrLike = None,
        name: Name = None,
    ) -> None:
        super().__init__()
        row = padding_row(padding_idx, num_embeddings)
        self._num_embeddings, self._embedding_dim = num_embeddings, embedding_dim
        self._padding_idx, self._sparse, self._name = padding_idx, sparse, name
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if row >= 0 and current_builder().is_eager:
            values = self.weight.numpy()
            values[row] = 0
            self.weight.set_value(values)

    def forward(self, x: Variable) -> Variable:
        return F.embedding(x, self.weight, self._padding_idx, self._sparse, self._name)

    def extra_repr(self) -> str:
        return f"{self._num_embeddings}, {self._embedding_dim}, padding_idx={self._padding_idx}, sparse={self._sparse}"


class Flatten(Layer):
    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Variable) -> Variable:
        return unary("flatten_contiguous_range", input, start_axis=self.start_axis, stop_axis=self.stop_axis)


class _Pad(Layer):
    def __init__(self, spatial: int, padding: IntOrInts | Variable, mode: str, value: float, data_format: str) -> None:
        super().__init__()
        self._pad = [padding] * 2 * spatial if isinstance(padding, int) else padding
        self._mode, self._value, self._data_format = mode, value, data_format

    def forward(self, x: Variable) -> Variable:
        return F.pad(x, self._pad, self._mode, self._value, self._data_format)

    def extra_repr(self) -> str:
        return f"padding={self._pad}, mode={self._mode}, value={self._value}, data_format={self._data_format}"


class Pad1D(_Pad):
    def __init__(
        self,
        padding: IntOrInts | Variable,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: Name = None,
    ) -> None:
        super().__init__(1, padding, mode, value, data_format)


class Pad2D(_Pad):
    def __init__(
        self,
        padding: IntOrInts | Variable,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: Name = None,
    ) -> None:
        super().__init__(2, padding, mode, value, data_format)


class Pad3D(_Pad):
    def __init__(
        self,
        padding: IntOrInts | Variable,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: Name = None,
    ) -> None:
        super().__init__(3, padding, mode, value, data_format)


class ZeroPad2D(_Pad):
    def __init__(self, padding: IntOrInts | Variable, data_format: str = "NCHW", name: Name = None) -> None:
        super().__init__(2, padding, "constant", 0.0, data_format)
