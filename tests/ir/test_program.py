import copy

import numpy as np
import pytest

from oarlock import settings
from oarlock.errors import ArgumentError
from oarlock.paddle import fluid

L = fluid.layers


def types(program):
    return [op.type for op in program.global_block().ops]


def small_network():
    hidden = L.dropout(L.batch_norm(L.fc(L.data("x", [3]), 2, bias_attr=False)), 0.5)
    loss = L.mean(L.square_error_cost(hidden, L.data("y", [2])))
    return hidden, loss, fluid.optimizer.SGD(L.exponential_decay(0.1, 10, 0.5)).minimize(loss)


def test_a_clone_for_testing_has_only_the_forward_pass():
    small_network()
    main = fluid.default_main_program()
    test = main.clone(for_test=True)
    assert types(test) == ["mul", "batch_norm", "dropout", "elementwise_sub", "square", "mean"]
    assert [op.attr("is_test") for op in test.global_block().ops if op.has_attr("is_test")] == [True, True]
    assert not any(op.attr("is_test") for op in main.global_block().ops if op.has_attr("is_test"))
    assert not any("@" in variable.name for variable in test.list_vars())
    assert [each.name for each in test.all_parameters()] == [each.name for each in main.all_parameters()]


@pytest.mark.parametrize("duplicate", [fluid.Program.clone, copy.deepcopy])
def test_a_clone_is_independent(duplicate):
    x = L.data("x", [3])
    out = L.scale(x, 2.0)
    twin = duplicate(fluid.default_main_program())
    twin.global_block().ops[0]._set_attr("scale", 3.0)
    twin.global_block().var(out.name) + 1
    assert (types(x.block.program), out.op.attr("scale")) == (["scale"], 2.0)
    assert types(twin) == ["scale", "scale"]


def test_pruning():
    hidden, loss, (updates, _) = small_network()
    main = fluid.default_main_program()
    assert types(main._prune([hidden])) == ["mul", "batch_norm", "dropout"]
    assert not main._prune(hidden).global_block().has_var("y")
    assert types(main._prune_with_input([hidden.name], [loss])) == ["elementwise_sub", "square", "mean"]
    assert types(main._prune(["fc_0.w_0"])) == []
    assert types(main._prune(updates)) == types(main)


def test_guards_restore_their_state_after_an_exception():
    main = fluid.default_main_program()
    assert fluid.unique_name.generate("fc") == "fc_0"
    with pytest.raises(KeyError), fluid.program_guard(fluid.Program()), fluid.unique_name.guard("inner/"):
        assert fluid.default_main_program() is not main
        assert fluid.unique_name.generate("fc") == "inner/fc_0"
        raise KeyError
    assert fluid.default_main_program() is main
    assert fluid.unique_name.generate("fc") == "fc_1"


@pytest.mark.parametrize("release", ["1.6", "1.8", "2.4"])
def test_switch_returns_what_restores_the_count(release):
    settings.configure(release=release)
    names = fluid.unique_name
    names.generate("fc")
    previous = names.switch()
    assert names.generate("fc") == "fc_0"
    names.generate("fc")
    if release == "1.6":
        names.switch(previous)
    else:
        generator, checker = previous
        names.switch(generator, checker)
    assert names.generate("fc") == "fc_1"


def test_name_scopes():
    x = L.data("x", [3])
    for _ in range(2):
        with fluid.name_scope("twice"), fluid.name_scope("inner"):
            x = x + 1
    assert [op.attr("op_namescope") for op in x.block.ops] == ["/twice/inner/", "/twice_1/inner/"]


def test_a_sub_block_sees_its_parent_and_survives_a_clone():
    program, x = fluid.default_main_program(), L.data("x", [3])
    body = program._create_block()
    inner = L.relu(x)
    program._rollback()
    assert (inner.block, body.parent_idx, program.current_block().idx) == (body, 0, 0)
    assert [op.type for op in program.clone().block(1).ops] == ["relu"]


def test_printing():
    out = L.fc(L.data("x", [3]), 2)
    assert " ".join(str(out).split()) == (
        'name: "fc_0.tmp_1" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: -1 dims: 2 } } }'
        " persistable: false"
    )
    assert repr(out.op) == "<Operator fc_0.tmp_1 = elementwise_add(fc_0.tmp_0, fc_0.b_0)>"
    assert 'type: "mul"' in str(fluid.default_main_program())
    assert "trainable: True" in fluid.default_main_program().to_string(True, with_details=True)


def test_a_name_cannot_be_declared_with_two_shapes():
    L.fc(L.data("x", [3]), 2, param_attr="w")
    with pytest.raises(ArgumentError, match=r"'w' is declared again as float32\[4, 2\], but it is float32\[3, 2\]"):
        L.fc(L.data("y", [4]), 2, param_attr="w")


def test_a_rejected_layer_leaves_the_program_as_it_was():
    x, y = L.data("x", [3]), L.data("y", [4])
    before = str(fluid.default_main_program())
    with pytest.raises(ArgumentError):
        x + y
    assert str(fluid.default_main_program()) == before


@pytest.mark.parametrize(
    "item", [np.s_[..., 0], np.s_[-1, ..., ::2], np.s_[:, 2::-1], np.s_[::-2], np.s_[1, ::-1, 1:], np.s_[:, 2:1]]
)
def test_indexing_follows_numpy(item, exe):
    array = np.arange(24, dtype="float32").reshape(2, 3, 4)
    out = fluid.data("x", [2, 3, 4])[item]
    assert out.shape == array[item].shape
    np.testing.assert_array_equal(exe.run(feed={"x": array}, fetch_list=[out])[0], array[item])


def test_numpy_numbers_work_on_either_side(exe):
    x = fluid.data("x", [1])
    results = exe.run(feed={"x": np.float32([2])}, fetch_list=[np.float32(3) * x, x - np.int64(1), np.float64(1) / x])
    assert [float(each) for each in results] == [6, 1, 0.5]


def test_pruning_keeps_every_write_to_an_array(exe):
    layers, x = fluid.layers, fluid.data("x", [1])
    array = layers.array_write(x, layers.fill_constant([1], "int64", 0))
    layers.array_write(x * 2, layers.fill_constant([1], "int64", 1), array)
    joined, _ = layers.tensor_array_to_tensor(array, 0)
    assert exe.run(fluid.default_main_program()._prune([joined]), {"x": [3.0]}, [joined])[0].tolist() == [3, 6]
