"""Uses of LoDTensor and of the functions that make one. Each gives plain data or tensors."""

import numpy as np

from recorded import harness
from recorded.harness import fluid

CPU = fluid.CPUPlace()


def nested():
    return fluid.create_lod_tensor(np.arange(12, dtype="float32").reshape(6, 2) / 3, [[2, 0, 1], [3, 1, 2]], CPU)


def after(tensor, **calls):
    for method, arguments in calls.items():
        getattr(tensor, method)(*arguments)
    return tensor


def state(tensor):
    return [tensor._is_initialized(), tensor.shape(), tensor._get_dims(), tensor.lod()]


def fed(samples, *declarations):
    variables = [fluid.layers.data(f"in{at}", *each) for at, each in enumerate(declarations)]
    feeder = fluid.DataFeeder(variables, CPU)
    declared = [feeder.feed_names, feeder.feed_shapes, list(map(int, feeder.feed_dtypes)), feeder.feed_lod_level]
    return [declared, *feeder.feed(samples).values()]


def ids_of_depth(depth):
    return [1], True, "int64", depth


def random_ids():
    np.random.seed(3)
    return fluid.create_random_int_lodtensor([[2, 1], [1, 0, 3]], [2], CPU, -1, 4)


def allocated(kind, number):
    tensor = fluid.LoDTensor()
    tensor._set_dims([2, 2])
    getattr(tensor, f"_alloc_{kind}")(CPU)
    for offset in range(4):
        getattr(tensor, f"_set_{kind}_element")(offset, number * offset)
    return [tensor, getattr(tensor, f"_get_{kind}_element")(3)]


def samples():
    texts = [np.array([1e-7, 1 / 3, 1e9]), np.array([[-3, 2**40]]), np.array([7], "int32"), np.array([True, False])]
    return {
        "methods": lambda: [name for name in dir(fluid.LoDTensor) if not name.startswith("__")],
        "lengths": lambda: [nested().recursive_sequence_lengths(), nested().has_valid_recursive_sequence_lengths()],
        "text": lambda: [str(nested()), *(str(fluid.create_lod_tensor(each, [], CPU)) for each in texts)],
        "new": lambda: [state(fluid.LoDTensor()), fluid.LoDTensor().has_valid_recursive_sequence_lengths()],
        "new with lengths": lambda: state(fluid.LoDTensor([[1, 2], [2, 0, 1]])),
        "set_lod": lambda: after(nested(), set_lod=[[[0, 1], [0, 2], [0, 6, 6]]]),
        "set_lod to none": lambda: after(nested(), set_lod=[[]]),
        "lengths from an array": lambda: after(nested(), set_recursive_sequence_lengths=[[np.array([2, 4])]]),
        "set keeps the LoD": lambda: after(nested(), set=[np.zeros(3), CPU]).has_valid_recursive_sequence_lengths(),
        "indexing": lambda: [np.array(nested()[key]) for key in np.s_[1, 1:5:2, ::-1, 2:2, 4:99, (slice(3), 1)]],
        "iterating": lambda: [np.array(row) for row in nested()],
        "_clear": lambda: state(after(nested(), _clear=[])),
        "_set_dims": lambda: np.array(after(nested(), _set_dims=[[3, 4]])),
        "new as an array": lambda: [list(np.array(fluid.LoDTensor()).shape), np.array(fluid.LoDTensor()).dtype.name],
        "_share_data_with": lambda: after(fluid.LoDTensor(), _share_data_with=[nested()]),
        "_place": lambda: [nested()._place().is_cpu_place(), nested()._place().is_gpu_place()],
        "elements": lambda: [*allocated("float", 0.25), *allocated("double", 0.1)],
        "_alloc_int": lambda: int(after(nested(), _alloc_int=[CPU])._dtype()),
        "create from lists": lambda: fluid.create_lod_tensor([[1, 2], [], [3]], [[2, 0, 1]], CPU),
        "create from lists of rows": lambda: fluid.create_lod_tensor([[[1.5, 2]], [[3, 4]]], [[1, 1]], CPU),
        "create from a tensor": lambda: fluid.create_lod_tensor(nested(), [[1], [2], [5, 1]], CPU),
        "create at random": random_ids,
        "feed sequences": lambda: fed([([1, 2], 0.5), ([], 1), (np.array([3]), 2)], ids_of_depth(1), ([1],)),
        "feed nested sequences": lambda: fed([([[1, 2], []],), ([],), ([[3]],)], ids_of_depth(2)),
        "feed three levels": lambda: fed([([[[1], [2, 3]], []],), ([[[]]],)], ids_of_depth(3)),
        "feed only empty sequences": lambda: fed([([],), ([],)], ids_of_depth(1)),
        "feed sequences of rows": lambda: fed([(np.ones((2, 4)),), ([[1, 2, 3, 4]],)], ([2, 2], True, "float32", 1)),
    }


def observe(use):
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        return _plain(use())


def _plain(value):
    if isinstance(value, np.ndarray):
        return [value.dtype.name, list(value.shape), value.ravel().tolist()]
    if isinstance(value, fluid.LoDTensor):
        return harness.describe(value)
    return list(map(_plain, value)) if isinstance(value, (list, tuple)) else value
