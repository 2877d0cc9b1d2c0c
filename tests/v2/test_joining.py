"""Adding layers, and putting them side by side."""

import numpy as np
import pytest
from v2.checks import Case, dense, numbers, sequences

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.paddle import v2 as paddle

L, A = paddle.layer, paddle.activation
X, Y = numbers(3, 4), numbers(3, 4, seed=1)


def test_addto():
    case = Case(L.addto([dense("x", 4), dense("y", 4)], A.Tanh(), bias_attr=True), x=X, y=Y)
    case.check(np.tanh(X + Y + case.weights["___addto_0__.wbias"]))


def test_dropout_scales_outside_training():
    x = sequences([2, 1], 4)
    case = Case(L.dropout(dense("x", 4, 1), 0.25), x=x)
    case.check(0.75 * np.concatenate(x), lengths=[[2, 1]], gradients=False)
    assert case.output.name == "__dropout_0__"


def test_concat_of_layers():
    x, y = sequences([2, 1], 4), sequences([2, 1], 2)
    case = Case(L.concat([dense("x", 4, 1), dense("y", 2, 1)], A.Tanh()), x=x, y=y)
    case.check(np.tanh(np.hstack([np.concatenate(x), np.concatenate(y)])), lengths=[[2, 1]])


def test_concat_of_projections():
    x = dense("x", 4)
    case = Case(L.concat([L.identity_projection(x), L.full_matrix_projection(x, 2)], bias_attr=True), x=X)
    case.check(np.hstack([X, X @ case.weights["___concat_0__.w1"]]) + case.weights["___concat_0__.wbias"])


def test_images_of_different_extents_are_added_and_joined_as_rows():
    x, y, columns = dense("x", 12), dense("y", 12), {"x": numbers(2, 2, 2, 3), "y": numbers(2, 2, 3, 2)}
    first, second = (each.reshape(2, 12) for each in columns.values())
    Case(L.concat([x, y]), **columns).check(np.hstack([first, second]))
    Case(L.addto([x, y]), **columns).check(first + second)


def test_terms_with_filters_have_a_bias_for_each_filter_of_each():
    terms = [L.identity_projection(dense(name, 12))._replace(filters=3) for name in "xy"]
    x, y = numbers(2, 12), numbers(2, 12, seed=1)
    case = Case(L.concat(terms, bias_attr=True), x=x, y=y)
    case.check(np.hstack([x, y]) + case.weights["___concat_0__.wbias"].repeat(4, 1))
    case = Case(L.mixed(input=terms, bias_attr=True), x=x, y=y)
    case.check(x + y + case.weights["___mixed_0__.wbias"].repeat(2, 1))


def test_what_is_passed_on_of_an_image():
    def shape(layer):
        return layer.num_filters, layer.height, layer.width

    image, flat = dense("image", 12, height=2, width=3), dense("flat", 12)
    assert shape(L.addto([image, flat])) == shape(L.dropout(image, 0.5)) == (2, 2, 3)
    assert shape(L.concat([image, image])) == (None, 2, 3)
    assert shape(L.concat([image, flat])) == (None, 0, 0)


def test_bad_inputs():
    x, y = dense("x", 4), dense("y", 2)
    with pytest.raises(ArgumentError, match=r"one size, but theirs are \[4, 2\]"):
        L.addto([x, y])
    with pytest.raises(ArgumentError, match="cannot have a bias"):
        L.concat([x, y], bias_attr=True)
    with pytest.raises(ArgumentError, match="needs a size"):
        L.concat([L.full_matrix_projection(x)])
    with pytest.raises(ArgumentTypeError, match="expected a projection"):
        L.concat([x, L.identity_projection(y)])
