"""Which results share memory with their input, so that a write to one shows in the other."""

import importlib

import numpy as np

from recorded.eager import D, L, Scenarios, parameter, tensor
from recorded.harness import fluid

P = importlib.import_module(fluid.__name__.rpartition(".")[0])
SCENARIOS = Scenarios()
FLUID_RESULTS = {
    "reshape": lambda x: L.reshape(x, [4]),
    "flatten": L.flatten,
    "squeeze": lambda x: L.squeeze(x, [0]),
    "unsqueeze": lambda x: L.unsqueeze(x, [0]),
    "detach": lambda x: x.detach(),
    "transpose": lambda x: L.transpose(x, [0, 2, 1]),
}
RESULTS = {
    "reshape": lambda x: x.reshape([4]),
    "flatten": lambda x: x.flatten(),
    "squeeze": lambda x: x.squeeze(),
    "unsqueeze": lambda x: x.unsqueeze(0),
    "detach": lambda x: x.detach(),
    "chain": lambda x: x.detach().flatten().unsqueeze(1),
    "new axis": lambda x: x[None],
    "row": lambda x: x[0],
    "clone": lambda x: x.clone(),
    "to_tensor": lambda x: P.to_tensor(x),
    "of a transpose": lambda x: x.transpose([0, 2, 1]).flatten(),
}
WRITES = [
    lambda x: x.scale_(2.0),
    lambda x: x.__setitem__(0, 7.0),
    lambda x: x.fill_(3.0),
    lambda x: x.set_value(counting(x.shape)),
    lambda x: P.assign(x + 1, x),
    lambda x: x.value().get_tensor().set(counting(x.shape), P.CPUPlace()),
]


def counting(shape):
    return np.arange(1, 5, dtype="float32").reshape(shape)


def sources():
    return D.to_variable(counting([1, 2, 2])), parameter("w", counting([1, 2, 2]))


@SCENARIOS.add(*FLUID_RESULTS)
def set_value(name):
    for x in sources():
        y = FLUID_RESULTS[name](x)
        for written, factor in ((y, 2), (x, 3)):
            written.set_value(factor * counting(written.shape))
            yield x, y


def written_in_turn(make):
    for x in sources():
        with P.no_grad():
            y, z = make(x), make(x)
            for write in WRITES:
                for written in (y, x):
                    write(written)
                    yield x, y, z


@SCENARIOS.add(*RESULTS, releases=["2.4"])
def writes(name):
    return written_in_turn(RESULTS[name])


@SCENARIOS.add("SGD", "Adam", "Adagrad", releases=["2.4"])
def a_step_shows_in_views(kind):
    w = parameter("w", counting([2, 2]))
    views, optimizer = [w.detach(), w.flatten(), w.clone()], getattr(P.optimizer, kind)(0.5, parameters=[w])
    for _ in range(3):
        (w * w).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
        views[0].scale_(0.5)
        yield w, views


@SCENARIOS.add(True, False, releases=["2.4"])
def views_of_a_gradient(set_to_zero):
    w = parameter("w", counting([2, 2]))
    (w * w).sum().backward()
    w.grad.detach().scale_(0.5)
    w.grad.flatten()[0] = 9.0
    view = w.grad.detach()
    yield w.grad, view
    w.sum().backward()
    yield w.grad, view
    w.clear_gradient(set_to_zero)
    w.sum().backward()
    yield w.grad
    if set_to_zero:  # otherwise Paddle has freed the view's memory
        yield view


@SCENARIOS.add(releases=["2.4"])
def a_gradient_that_is_held():
    w = parameter("w", counting([2, 2]))
    (w * w).sum().backward()
    first, again = w.grad, w.grad
    w.sum().backward()
    yield first, again
    w.clear_gradient()
    (w * 3).sum().backward()
    yield first, again, w.grad


@SCENARIOS.add(releases=["2.4"])
def a_write_through_a_view_leaves_the_history_of_its_base():
    a = tensor([1, 2], [3, 4])
    x = a * 2
    x.flatten().scale_(3.0)
    x.sum().backward()
    yield x, a.grad
    y = x.unsqueeze(0)
    y.reshape_([4]).scale_(2.0)
    yield x, y


@SCENARIOS.add(releases=["2.4"])
def data_is_an_attribute_like_any_other():
    w = parameter("w", counting([2, 2]))
    yield hasattr(w, "data")
    w.data = w * 2
    yield w, w.data, w + 1
