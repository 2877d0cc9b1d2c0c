"""Tensors, the tape and `grad`."""

import copy

import numpy as np

from recorded.eager import NEW, OLD, D, L, Scenarios, outcome, parameter, tensor
from recorded.eager.training import Lookup, Model, O
from recorded.harness import floats, rand

SCENARIOS = Scenarios()
scenario = SCENARIOS.add


def gradients(*tensors):
    return [outcome(each.gradient) for each in tensors]


@scenario(releases=OLD)
def intermediates():
    x = tensor(2, 3)
    y = x * x
    z = y * 3
    z.backward()
    yield gradients(x, y, z), x.stop_gradient, y.stop_gradient, y.shape


@scenario(releases=OLD)
def stopped_late():
    x = tensor(2)
    y = x * x
    z = y * x
    y.stop_gradient = True
    z.backward()
    yield gradients(x)


@scenario(releases=OLD)
def leaf_stopped_late():
    x, w = tensor(2), tensor(3)
    z = w * x
    x.stop_gradient = True
    z.backward()
    yield gradients(x, w)


@scenario(releases=OLD)
def released_late():
    x, w = tensor(2, constant=True), tensor(3)
    z, square = w * x, x * x
    x.stop_gradient = False
    z.backward()
    yield gradients(w), square.stop_gradient
    square.stop_gradient = False
    (square * square).backward()
    yield gradients(square)


@scenario()
def two_passes():
    x, w = tensor(2), tensor(5)
    (x * w).backward()
    (x * 3).backward()
    yield gradients(x, w)


@scenario(releases=OLD)
def through_a_spent_graph():
    x, w = tensor(2), tensor(5)
    y = x * x
    (y * 3).backward()
    x.clear_gradient()
    second = y * w
    yield outcome(lambda: (second.backward(), gradients(x, w)))


@scenario(releases=NEW)
def retained():
    x = tensor(2)
    z = x * x * 3
    z.backward(retain_graph=True)
    yield gradients(x)
    z.backward()
    yield gradients(x)


@scenario(releases=["1.8"])
def second_backward_after_minimize():
    """The pending pass sees the new weights."""
    model, x = Model(), tensor(*rand(1, 3))
    first, second = model.loss(), L.reduce_sum(L.square(L.matmul(x, model.parameters[0])))
    first.backward()
    model.optimizer(O.SGD).minimize(first)
    second.backward()
    yield gradients(x, model.parameters[0])


@scenario()
def cleared():
    x = tensor(2)
    x.clear_gradient()
    yield gradients(x)
    (x * 2).backward()
    x.clear_gradient()
    yield gradients(x)


@scenario(releases=OLD)
def outputs_in_place():
    x, out = tensor(2), tensor(0)
    L.assign(x * x, out)
    (out * 3).backward()
    yield gradients(x), out
    counter = tensor(1, constant=True)
    yield L.increment(counter, 2.0), counter


@scenario(releases=["1.8"])
def reshaped_in_place():
    """1.6 loses this gradient."""
    x = tensor(2, 3)
    column = L.reshape(x * x, [2, 1], inplace=True)
    (column * column).backward()
    yield gradients(x), column.shape


@scenario(releases=OLD)
def results_outlive_a_change_of_the_parameter():
    weight = parameter("w", floats(5))
    results = L.reshape(weight, [1, 1]), L.assign(weight), weight.detach(), L.unsqueeze(weight, [0]), weight.numpy()
    weight.set_value(floats(7))
    yield results, weight


@scenario(releases=OLD)
def shared_memory():
    array = np.ones(2, "float32")
    x = D.to_variable(array)
    array[0] = 5
    x.numpy()[1] = 9
    yield x


@scenario(releases=["1.8"])
def copied_on_request():
    array = np.ones(2, "float32")
    x = D.to_variable(array, "named", zero_copy=False)
    array[0] = 5
    yield x, x.name, D.to_variable(x) is x


@scenario(releases=OLD)
def truth():
    yield [bool(tensor(value)) for value in (0, -1, 2)], tensor(1, 2) < tensor(2, 2)


@scenario(releases=["1.8"])
def numbers():
    x = tensor(2.5)
    yield (
        float(x),
        int(x),
        len(tensor(1, 2, 3)),
        [10, 20][tensor(1, dtype="int64")],
        outcome(lambda: float(tensor(1, 2))),
    )


@scenario(releases=NEW)
def indexing():
    x = tensor(*rand(3, 4))
    yield x[0], x[0, 1], x[:, ::2], x[-1][-1], x[1:, :-1], x[::-1], outcome(lambda: x[3])
    (x[1] * x[:, 1:2][2]).backward()
    yield gradients(x)


@scenario(releases=["1.8"])
def arithmetic():
    count, x = tensor(3, dtype="int64", constant=True), tensor([1, 2], [3, 4])
    yield count / 2, count // 2, count % 2, x * tensor(1, 10), tensor(1, 10) * x, 2 - x, 2 / x, x**2, 2**x, -x
    yield x.astype("int32"), x.astype("float64").numpy().dtype.name


@scenario(releases=OLD)
def what_needs_no_gradient():
    x, weight = tensor(2), parameter("w", floats(1))
    made = (
        L.fill_constant([1], "float32", 2),
        L.ones([1], "float32"),
        x.detach(),
        weight,
        weight * 2,
    )
    yield [each.stop_gradient for each in made]
    square, dropped = D.base.no_grad(lambda: (x * x, L.dropout(tensor([1, 1], [1, 1]), 0.25)))()
    yield square.stop_gradient, dropped


@scenario(releases=["1.8"])
def sparse_gradient():
    model = Lookup()
    model.loss().backward()
    yield gradients(*model.parameters)


@scenario(releases=["1.8"])
def grad_arguments():
    def case():
        x, w = tensor(1, 2), tensor(3, 5)
        y = x * w
        return x, w, y, y * x

    x, w, y, z = case()
    yield D.grad([z], [x, w, y])
    x, w, y, z = case()
    yield D.grad([y, z], x, [None, tensor(2, -1, constant=True)])
    x, w, y, z = case()
    yield D.grad(z, x, no_grad_vars=[w])
    x, w, y, z = case()
    yield D.grad(y, [x, tensor(1)], allow_unused=True), outcome(lambda: D.grad(z, [tensor(1)]))
    x, w, y, z = case()
    (first,) = D.grad(z, x, retain_graph=True)
    yield first, first.stop_gradient, D.grad(z, w), outcome(lambda: D.grad(z, w))
    yield outcome(lambda: D.grad(case()[2], x, only_inputs=False))


@scenario(releases=["1.8"])
def second_derivatives():
    x, weight = tensor(*rand(2, 3)), tensor(*rand(3, 2))
    (slope,) = D.grad(L.square(L.leaky_relu(L.mul(x, weight), 0.2)), x, create_graph=True)
    yield slope, slope.stop_gradient
    L.reduce_sum(L.square(slope)).backward()
    yield gradients(x, weight)


@scenario(releases=["2.4"])
def deep_copy():
    x = tensor(1, 2)
    twin = copy.deepcopy(x)
    x.set_value(floats(3, 4))
    (twin * twin).backward()
    yield twin, twin.stop_gradient, gradients(twin, x)


@scenario(releases=NEW)
def branches():
    for value in (1, 3):
        x = tensor(value)
        L.cond(x < 2, lambda x=x: x * x, lambda x=x: x * 10).backward()
        yield gradients(x)


@scenario(releases=["1.8"])
def loop():
    x, step = tensor(2), tensor(0, dtype="int64", constant=True)
    step, power = L.while_loop(lambda step, _: step < 3, lambda step, power: [step + 1, power * x], [step, x * 1])
    power.backward()
    yield step, power, gradients(x)


@scenario(releases=NEW)
def arrays():
    x, (zero, one) = tensor(2), (tensor(at, dtype="int64", constant=True) for at in (0, 1))
    array = L.array_write(x * x, one, L.array_write(x * 3, zero, L.create_array("float32")))
    (L.array_read(array, zero) * L.array_read(array, one)).backward()
    yield L.array_length(array), gradients(x)
