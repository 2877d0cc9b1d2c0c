import copy
import pickle

import numpy as np
import pytest
import torch
from recorded import harness, tensors
from recorded.tensors import CPU, nested

from oarlock.errors import ArgumentError, ArgumentTypeError, FeedError, UnsupportedError
from oarlock.paddle import fluid

USES, EXPECTED = tensors.samples(), harness.expected_of("tensors")


@pytest.mark.filterwarnings("ignore:this tensor has no value yet")
@pytest.mark.parametrize("name", sorted(set(USES) - {"methods"}))
def test_behaves_as_in_paddle(name):
    assert tensors.observe(USES[name]) == EXPECTED[name]


def test_has_every_method_of_paddles():
    assert set(EXPECTED["methods"]) <= set(USES["methods"]())


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t)), lambda t: t._copy(CPU)]
)
def test_a_copy_is_equal_and_apart(duplicate):
    tensor = nested()
    twin = duplicate(tensor)
    assert harness.describe(twin) == harness.describe(tensor)
    twin._set_float_element(1, 9)
    assert harness.describe(tensor) == harness.describe(nested())
    assert not duplicate(fluid.LoDTensor())._is_initialized()


def test_negative_indices_and_dlpack():
    values = np.array(nested())
    np.testing.assert_array_equal(nested()[-1, -2], values[-1:, :1])
    np.testing.assert_array_equal(torch.from_dlpack(nested()._to_dlpack()), values)


def test_writing_an_element_reaches_the_next_run(exe):
    out = fluid.layers.fc(fluid.data("x", [-1, 2]), 1, param_attr="w", bias_attr=False)
    exe.run(fluid.default_startup_program())
    test = fluid.default_main_program().clone(for_test=True)
    for number in (2, 3):
        harness.stored("w")._set_float_element(0, number)
        assert exe.run(test, {"x": harness.floats([1, 0])}, [out])[0] == number


@pytest.mark.parametrize(
    ("misuse", "kind", "message"),
    [
        (lambda t: t.set_lod([[0, 2, 5]]), ArgumentError, "6 rows, but this LoD ends at 5"),
        (lambda t: t.set_lod([[2, 4]]), ArgumentError, "not valid offsets"),
        (lambda t: t.set_lod([[0, 3], [0, 6]]), ArgumentError, "not valid offsets"),
        (lambda t: t.set_lod([0, 6]), ArgumentTypeError, "a list of integers for each level"),
        (lambda t: t.set_recursive_sequence_lengths([[7, -1]]), ArgumentError, "length -1"),
        (lambda t: t.set_recursive_sequence_lengths([[2.5, 3.5]]), ArgumentTypeError, "integers"),
        (lambda t: t.set_recursive_sequence_lengths([[3], [2, 4]]), ArgumentError, "add up to 3, but the next"),
        (lambda t: t[6], IndexError, "out of range"),
        (lambda t: t[0, 0, 0], IndexError, "for each axis"),
        (lambda t: t._set_layout("NHWC"), UnsupportedError, "data_format"),
        (lambda t: fluid.create_lod_tensor(t, [[2, 2]], CPU), ArgumentError, "6 rows, but the lengths add up to 4"),
        (lambda t: fluid.create_lod_tensor([[1], [2]], [[2]], CPU), ArgumentError, "have lengths"),
        (lambda t: tensors.fed([([1, 2],)], tensors.ids_of_depth(2)), FeedError, "lod_level 2"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(misuse, kind, message):
    tensor = nested()
    with pytest.raises(kind, match=message):
        misuse(tensor)
    assert harness.describe(tensor) == harness.describe(nested())
