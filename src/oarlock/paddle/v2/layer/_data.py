"""The data layer, through which samples enter a network."""

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerBuilder, LayerOutput
from oarlock.paddle.v2._layer_value import LayerValue, Sparse, reshaped, summed_by_row
from oarlock.paddle.v2._lowering import current
from oarlock.paddle.v2.attr import ExtraAttr
from oarlock.paddle.v2.data_feeder import VALUES
from oarlock.paddle.v2.data_type import DataType, InputType

__all__ = ["data"]


def data(
    name: str,
    type: InputType,
    *,
    depth: int | None = None,
    height: int | None = None,
    width: int | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Declares an input of the network. Give `height` and `width` if it is an image."""
    if not isinstance(type, InputType):
        raise ArgumentTypeError(f"type must be such as paddle.data_type.dense_vector(3), but got {type!r}")
    builder = LayerBuilder("data", name_for(name, "data"), None, type.dim, layer_attr=layer_attr)
    if height and width:
        channels, left = divmod(type.dim, height * width * (depth or 1))
        if left:
            raise ArgumentError(f"'{name}' has size {type.dim}, which its height, width and depth do not divide")
        builder.as_image(channels, height, width, depth or 1)
    builder.layer.data_type = type
    return builder.finish(lambda: _fed(name, type, builder.layer.height > 0))


def _fed(name: str, kind: InputType, has_extent: bool) -> LayerValue:
    lowering, level = current(), kind.seq_type

    def feed(name: str, dtype: VarType, lod_level: int, *shape: int) -> Variable:
        fields = {"dtype": dtype, "lod_level": lod_level, "is_data": True, "stop_gradient": True}
        return lowering.program.global_block().create_var(name=name, shape=(-1, *shape), **fields)

    if kind.type == DataType.Index:
        return LayerValue.of_sequences(feed(name, VarType.INT64, level, 1), level)
    if kind.type == DataType.Dense:
        if name not in lowering.images:
            return LayerValue.of_sequences(feed(name, lowering.dtype, level, kind.dim), level)
        # An array's own height and width count only if the layer declares none.
        image = feed(name, lowering.dtype, 0, lowering.images[name], -1, -1)
        return LayerValue(reshaped(image, 0, kind.dim) if has_extent else image)
    columns = feed(name, VarType.INT64, level + 1, 1)
    values = feed(name + VALUES, lowering.dtype, level + 1, 1) if kind.type == DataType.SparseValue else None
    sparse = Sparse(columns, values, kind.dim, lowering.dtype)
    return LayerValue(sparse=sparse, lod=summed_by_row(sparse.numbers) if level else None, level=level)
