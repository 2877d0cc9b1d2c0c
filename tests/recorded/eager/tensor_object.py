"""A tensor as an object: its text, its constructor, its memory, and the exceptions of common mistakes."""

import numpy as np

from recorded.eager import Scenarios, tensor
from recorded.harness import fluid
from recorded.samples._operators import P

SCENARIOS = Scenarios()
BOTH, LATEST = ("2.4", "2.6"), ("2.6",)


@SCENARIOS.add(releases=BOTH)
def text():
    yield repr(P.nn.Linear(2, 1, P.nn.initializer.Constant(0.5)).weight), repr(P.Tensor()), f"{tensor(1, 2.5, -3)}"
    for values in ([[1, 20], [3, -4]], [True, False], [1e-9, 1e10, np.nan, np.inf], [1 + 2j], 1.5, np.zeros((0, 2))):
        yield str(P.to_tensor(values))
    yield str(P.arange(2000).reshape([8, 250])), str(P.arange(30.0).astype("float64")), str(P.ones([2, 1, 2]) / 3)
    yield str(P.float32), f"{P.bool}", str(tensor(1).place), repr(P.CPUPlace()), type(tensor(1)).__name__
    yield tensor(1).place.is_cpu_place(), tensor(1).place.is_gpu_place(), tensor(1)._place_str


@SCENARIOS.add(releases=BOTH)
def text_of_variables():
    with fluid.framework._dygraph_guard(None), P.static.program_guard(P.static.Program(), P.static.Program()):
        seen = [str(P.static.data("x", [None, 2])), repr(P.static.create_parameter([3], "float64", "w"))]
    yield seen


@SCENARIOS.add(releases=BOTH)
def print_options():
    try:
        P.set_printoptions(precision=2, threshold=5, edgeitems=1, linewidth=30)
        yield str(tensor(*np.arange(12).reshape(4, 3) / 7)), str(tensor(*np.arange(5) / 7))
        P.set_printoptions(sci_mode=True)
        yield str(tensor(1, -250.5))
    finally:
        P.set_printoptions(8, 1000, 3, False, 80)


@SCENARIOS.add(releases=BOTH)
def integer_limits():
    yield [repr(P.iinfo(dtype)) for dtype in (P.uint8, P.int8, P.int32, P.int64)]


@SCENARIOS.add(releases=LATEST)
def float_limits():
    yield [repr(P.finfo(dtype)) for dtype in (P.float16, P.bfloat16, P.float32, P.float64, P.complex64)]


@SCENARIOS.add(releases=BOTH)
def constructor():
    array = np.array([1.0, 2.0])
    copied, placed = P.Tensor(array), P.Tensor(array, P.CPUPlace())
    named = P.Tensor(value=array, place=P.CPUPlace(), persistable=True, name="mine", stop_gradient=False)
    listed = P.Tensor(array, P.CPUPlace(), True, False, "listed", False)
    array[0] = 7
    yield listed, listed.name, listed.persistable, listed.stop_gradient
    yield copied, str(copied.dtype), copied.stop_gradient, placed, P.Tensor(tensor(3, 4)) + 1
    (named * named).sum().backward()
    yield named.name, named.persistable, named.grad


@SCENARIOS.add(releases=BOTH)
def memory():
    x, other, empty = tensor(1, 2, constant=True), tensor(0, 0, constant=True), P.Tensor()
    yield x.inplace_version, x._numel(), x._is_initialized(), empty._is_initialized(), x.is_dense()
    other.copy_(x, False)
    moved = x._copy_to(P.CPUPlace(), True)
    x.scale_(2.0)
    yield other.numpy(), moved, x.inplace_version, x._is_shared_buffer_with(other)
    x._share_buffer_to(other)
    x.scale_(2.0)
    yield other.numpy(), x._is_shared_buffer_with(other), np.array(x.get_tensor())
    moved._clear_data()
    yield moved._is_initialized()
    weight = P.nn.Linear(1, 2, P.nn.initializer.Constant(0.5)).weight
    weight._to(dtype="float64")
    yield weight, str(weight.dtype), weight.stop_gradient


@SCENARIOS.add(releases=BOTH)
def assigning_data():
    weight = P.nn.Linear(1, 2, P.nn.initializer.Constant(0.5)).weight
    weight.data = tensor([3, 4], constant=True)
    weight.data.scale_(2.0)
    yield weight


@SCENARIOS.add(releases=LATEST)
def newer_methods():
    x = P.ones([2, 3, 4])
    yield x.strides, x.is_contiguous(), x.contiguous().shape, x.offset
    yield [str(P.ones([1]).to(*given).dtype) for given in (["int32"], ["cpu"], ["cpu", P.float64], [P.arange(2)])]
    y = tensor(1) * 2
    yield y.grad_fn is None, y.detach_().stop_gradient, y.stop_gradient


def ones():
    return P.ones([2, 3])


MISTAKES = {
    IndexError: [
        lambda: ones()[2],
        lambda: ones()[0, 0, 0],
        lambda: ones().__setitem__(5, 1.0),
        lambda: P.gather(ones(), P.to_tensor([9])),
        lambda: P.nn.functional.cross_entropy(ones(), P.to_tensor([0, 7])),
    ],
    ValueError: [
        lambda: ones()[1.5],
        lambda: ones().reshape([4]),
        lambda: ones() + P.ones([4]),
        lambda: P.abs([1.0]),
        lambda: P.to_tensor(["a"]),
        lambda: P.Tensor([1, 2]),
        lambda: P.nn.Linear(4, 2)(ones()),
        lambda: P.load("missing.pdparams"),
    ],
    TypeError: [lambda: ones().astype("nothing"), lambda: P.to_tensor({})],
    AssertionError: [
        lambda: float(ones()),
        lambda: bool(ones()),
        lambda: ones().set_value(np.ones(4, "float32")),
        lambda: P.nn.MultiHeadAttention(5, 2),
        lambda: P.io.DataLoader([1], batch_size=0),
    ],
    RuntimeError: [lambda: ones().register_hook(print)],
    NotImplementedError: [lambda: P.nn.Layer()(ones()), lambda: P.io.Dataset()[0]],
}


def is_caught(mistake, kind):
    try:
        mistake()
    except Exception as error:
        return isinstance(error, kind)
    return False


@SCENARIOS.add(releases=BOTH)
def exception_types():
    yield {kind.__name__: [is_caught(each, kind) for each in mistakes] for kind, mistakes in MISTAKES.items()}
