"""`mixed`, which adds up projections and operators."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.aliases import OneOrMany
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._aliases import Activation, BiasAttr
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import DROPOUT_AND_CLIPPING, LayerBuilder, LayerOutput, as_layer
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2._lowering import total, variable_of
from oarlock.paddle.v2._weight import Weight
from oarlock.paddle.v2.attr import ExtraAttr, ParamAttr
from oarlock.paddle.v2.data_type import whole_number
from oarlock.paddle.v2.layer._rowwise import columns

__all__ = ["embedding", "full_matrix_projection", "identity_projection", "mixed", "table_projection"]

TermForward = Callable[..., Variable | LayerValue]  # called with a LayerValue for each of the term's inputs


class Term(NamedTuple):
    """One summand of `mixed`: a projection, which has one input, or an operator, which has two."""

    inputs: list[LayerOutput]
    size: int  # 0 if it takes the size of the layer that it is in
    # Given the layer's builder, the term's position and its size, declares the weight and returns the forward function.
    bind: Callable[[LayerBuilder, int, int], TermForward]
    filters: int = 0  # for a convolution, the number of filters, each of which has one bias


def as_terms(given: object) -> list[Term]:
    terms = list(given) if isinstance(given, (list, tuple)) and not isinstance(given, Term) else [given]
    if others := [each for each in terms if not isinstance(each, Term)]:
        raise ArgumentTypeError(f"expected a projection or an operator, but got {others[0]!r}")
    return [each for each in terms if isinstance(each, Term)]


def as_value(part: Variable | LayerValue) -> LayerValue:
    return part if isinstance(part, LayerValue) else LayerValue(part)


def added(parts: Sequence[LayerValue]) -> Variable:
    """Sums the values. Images of one shape keep their axes; otherwise all are flattened to rows."""
    alike = len({each.numbers.shape[1:] for each in parts}) == 1
    return total([each.numbers if alike else each.rows for each in parts])


def declare_bias(builder: LayerBuilder, attr: BiasAttr, terms: Sequence[Term]) -> None:
    """Declares the bias. After convolutions it has an element for each filter of each term, even if they are summed."""
    count = sum(each.filters for each in terms) if terms[0].filters else builder.layer.size
    if builder.bias(attr, on=False, dims=[1, count]) and builder.layer.size % count:
        raise ArgumentError(
            f"'{builder.layer.name}' has size {builder.layer.size}, which its {count} biases do not divide"
        )


class Mixed(LayerOutput):
    """The layer that `mixed` returns. In a `with` block `+=` adds terms, and the end of the block finishes it."""

    def __init__(
        self, name: str, size: int, act: Activation | None, bias_attr: BiasAttr, layer_attr: ExtraAttr | None
    ) -> None:
        super().__init__(name, "mixed", None, act, size=size or 0)
        self._terms: list[Term] = []
        self._bias_attr, self._layer_attr = bias_attr, layer_attr

    def __iadd__(self, other: OneOrMany[Term] | LayerOutput | float) -> "Mixed":
        if self.forward is not None:
            if not isinstance(other, (Term, list, tuple)):
                return NotImplemented  # which leaves it to `+`
            raise ArgumentError(f"'{self.name}' is finished, so it takes no more terms")
        self._terms += as_terms(other)
        return self

    def __enter__(self) -> "Mixed":
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if failure is None:
            self._finish()

    def _finish(self) -> None:
        terms, sizes = self._terms, {self.size, *(each.size for each in self._terms)} - {0}
        if not terms or len(sizes) != 1:
            raise ArgumentError(f"'{self.name}' needs terms of one size, but has {len(terms)} of sizes {sorted(sizes)}")
        # An operator's second input comes after the first inputs of all the terms.
        parents = [each.inputs[0] for each in terms] + [other for each in terms for other in each.inputs[1:]]
        options = self.activation, self._layer_attr, DROPOUT_AND_CLIPPING
        builder = LayerBuilder("mixed", self.name, parents, sizes.pop(), *options, node=self._renewed)
        forwards = [each.bind(builder, position, self.size) for position, each in enumerate(terms)]
        declare_bias(builder, self._bias_attr, terms)

        def forward(*values: LayerValue) -> Variable | LayerValue:
            by_layer = dict(zip(parents, values))
            parts = [each(*map(by_layer.get, term.inputs)) for each, term in zip(forwards, terms)]
            return parts[0] if len(parts) == 1 else added(list(map(as_value, parts)))

        builder.finish(forward)

    def _renewed(self, *args: Any, **kwargs: Any) -> "Mixed":
        LayerOutput.__init__(self, *args, **kwargs)
        return self


def mixed(
    size: int = 0,
    input: OneOrMany[Term] | None = None,
    name: str | None = None,
    act: Activation | None = None,
    bias_attr: BiasAttr = False,
    layer_attr: ExtraAttr | None = None,
) -> Mixed:
    """Sums projections and operators. Pass them as `input`, or add them with `+=` in a `with` block."""
    layer = Mixed(name_for(name, "mixed"), size, act, bias_attr, layer_attr)
    if input is not None:
        with layer:
            layer += input
    return layer


def embedding(
    input: LayerOutput,
    size: int,
    name: str | None = None,
    param_attr: ParamAttr | None = None,
    layer_attr: ExtraAttr | None = None,
) -> LayerOutput:
    """Looks up each id in a learned table with `size` columns."""
    return mixed(size, table_projection(input, size, param_attr), name_for(name, "embedding"), layer_attr=layer_attr)


def full_matrix_projection(input: LayerOutput, size: int = 0, param_attr: ParamAttr | None = None) -> Term:
    """A term of `mixed` that computes x W."""

    def bind(builder: LayerBuilder, position: int, size: int) -> TermForward:
        weight = builder.weight(position, param_attr, [input.size, size])
        return lambda x: x.matmul(variable_of(weight), weight.config.sparse_update)

    return Term([as_layer(input)], whole_number("size", size), bind)


def table_projection(input: LayerOutput, size: int = 0, param_attr: ParamAttr | None = None) -> Term:
    """A term of `mixed` that looks up each id in a learned table."""

    def bind(builder: LayerBuilder, position: int, size: int) -> TermForward:
        weight = builder.weight(position, param_attr, [input.size, size])
        return lambda x: looked_up(weight, x.labels)

    return Term([as_layer(input)], whole_number("size", size), bind)


def looked_up(table: Weight, ids: Variable) -> Variable:
    attrs = {"is_sparse": table.config.sparse_update, "negative_is_zero": True}
    return call("lookup_table", {"W": variable_of(table), "Ids": ids}, attrs)


def identity_projection(input: LayerOutput, offset: int | None = None, size: int | None = None) -> Term:
    """A term of `mixed` that passes its input on, or with `offset` only the columns from there.

    In that case it is as wide as the `mixed` layer, whatever `size` is.
    """

    def bind(builder: LayerBuilder, position: int, size: int) -> TermForward:
        if offset is None:
            return lambda x: x.numbers
        if not 0 <= offset <= input.size - size:
            raise ArgumentError(f"'{input.name}' has {input.size} columns, so not {size} from column {offset} on")
        return lambda x: columns(x.rows, offset, offset + size)

    return Term([as_layer(input)], input.size if offset is None else 0, bind)
