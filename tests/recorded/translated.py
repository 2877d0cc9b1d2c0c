"""Dygraph functions whose path depends on a tensor. Run from the `tests` folder with the Python of Paddle 1.8.5:

python -m recorded.translated           records what each gives eagerly, with the gradient of its input
python -m recorded.translated FOLDER    checks the models that oarlock saved there, each in a folder of its name
"""

import collections
import json
import sys
import warnings

import numpy as np

from recorded.harness import expected_file, expected_of, fluid, rand

L, D = fluid.layers, fluid.dygraph

# Each function gets a batch and a count. Between them, these take every path.
INPUTS = [
    (rand(2, 3) + 1, np.array([3], "int64")),
    (rand(4, 3) - 1, np.array([1], "int64")),
    (rand(3, 3) * 0.2 + 0.1, np.array([6], "int64")),
]
SAMPLES = {}
SCALE = 3.0
Pair = collections.namedtuple("Pair", "low high")


def sample(function):
    SAMPLES[function.__name__] = lambda: function
    return function


def layer_sample(kind):
    SAMPLES[kind.__name__] = kind
    return kind


@sample
def branches(x, n):
    if L.mean(x) > 0.5:
        y = x - 1
    elif L.mean(x).numpy()[0] > 0:
        y = x * SCALE
    else:
        shift = 2
        y = x + shift
    return y


@sample
def one_sided_branch(x, n):
    if L.relu(L.mean(x)):  # a number, but no negative one: Paddle takes those for false, and oarlock for true
        x = x * x
    return x + 1


@sample
def connectives(x, n, absent=None):
    positive = L.mean(x) > 0
    y = x * 2 if positive and not n > 4 else x * 3
    if absent is not None or (n < 2 or 4 < n.numpy()[0] <= 6):
        y = y + 1
    return y


@sample
def short_circuit(x, n):
    if n < len(x) and L.mean(x[int(n.numpy()[0])]) < 0:
        x = x * 2
    return x


@sample
def early_returns(x, n):
    if n > 4:
        return x * 2, x
    y = x * x
    if L.mean(x) > 0:
        return y, x + 1
    return y + x, y


@sample
def containers_in_branches(x, n):
    found = {"pair": Pair(x, x * 2), "items": [x]}
    if n > 2:
        found["pair"] = Pair(x * 3, x * 4)
        found["items"].append(x + 1)
    else:
        found["items"].append(x * x)
    return found["pair"].low * found["pair"].high + found["items"][1]


@sample
def while_on_tensors(x, n):
    i = L.fill_constant([1], "int64", 0)
    a, b = x, x * 2
    while i < n:
        a, b = b, L.tanh(a + b)
        i = i + 1
    return a


@sample
def in_place_counter(x, n):
    i = L.fill_constant([1], "int64", 0)
    while i < n:
        x = x * 1.5
        L.increment(i)
    return x


@sample
def python_numbers(x, n):
    total, weight, i = 0, 1, 0
    while i < n.numpy()[0]:
        weight /= 2
        total += weight * x + (i - 3) // 2 + (i - 3) % 4
        i += 1
    return total / i


@sample
def ranges(x, n):
    count = int(n.numpy()[0])
    for i in range(count, -2, -2):
        last = L.tanh(x) + i
        for j in range(1, min(i, 3)):
            x = x * 0.5 + j
    return x + last


@sample
def break_and_continue(x, n):
    for i in range(n.numpy()[0]):
        if i % 2 == 1:
            continue
        x = x * 2
        if L.mean(x) > 1.5:
            break
        x = x + 0.01
    else:
        x = x - 5
    return x


@sample
def long_range_ended_by_tensor(x, n):
    for i in range(100000):  # noqa: B007
        x = x * 1.5
        if L.reduce_sum(x * x) > 50:
            break
    return x + i


@sample
def unrolled_and_ended_by_tensor(x, n):
    functions = (L.tanh, L.square, L.exp, L.sqrt)
    for i in range(4):
        if n <= i:
            break
        x = functions[i](x)
    return x


@sample
def return_from_loops(x, n):
    while True:
        for _ in range(n.numpy()[0]):
            x = x * 1.3
            if L.reduce_max(L.abs(x)) > 4:
                return x
        x = x * 1.1


@sample
def remembers_a_round(x, n):
    for i in range(n.numpy()[0]):
        x = x + 0.5
        if i % 4 == 0:
            kept = x * x
    return kept


@sample
def rows(x, n):
    total = L.zeros([3], "float32")
    for i, (row, other) in enumerate(zip(x, x * 2)):
        total = total + row * other * i
    return total


@sample
def batch_size(x, n):
    flat = L.reshape(x, [1, x.shape[0] * x.shape[1]]) / x.shape[0]
    if x.shape[0] > 2:
        flat = flat + L.fill_constant([1, len(x) * 3], "float32", 1.0)
    return flat


@sample
def growing_tensor(x, n):
    y = L.reduce_sum(x, 0, keep_dim=True)
    for _ in range(n.numpy()[0]):
        y = L.concat([y, y[:1] / y.shape[0]], 0)
    return y


@sample
def lists(x, n):
    states = [x]
    alias = states
    for _ in range(n.numpy()[0]):
        states.append(L.tanh(states[-1]) + len(alias))
    return L.concat(alias, 0), L.stack(states)


@sample
def pops(x, n):
    items = []
    for i in range(n.numpy()[0] + 3):
        items.append(x * i)
    last, first = items.pop(), items.pop(0)
    if n > 2:
        items.pop()
    items[0] = items[0] + last
    for item in items:
        first = first + item
    return L.concat(items, 1), first


def halved_if_large(x):
    if L.mean(x) > 0.5:
        return x / 2
    return x


@sample
def calls_and_closures(x, n):
    calls = 0

    def step(y):
        nonlocal calls
        calls += 1
        return halved_if_large(y) + D.to_variable(np.array([0.1, 0.2, 0.3], "float32"))

    for _ in range(n.numpy()[0]):
        x = step(x)
    return (lambda y: y * calls if n > 2 else y)(x)


@sample
def assertion(x, n):
    for i in range(n.numpy()[0]):
        assert i < 7
    return x * 2


def fixed(*shape):
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(rand(*shape)))


class Gate(D.Layer):
    def __init__(self):
        super().__init__()
        self.__gain = D.to_variable(rand(3))

    def forward(self, x):
        return x * self.__gain if L.mean(x) > 0 else x


@layer_sample
class Recurrent(Gate):
    def __init__(self):
        super().__init__()
        self.cell = D.Sequential(D.Linear(3, 3, fixed(3, 3), act="tanh"), Gate())
        self.bias = self.create_parameter([3], fixed(3))
        self.state = None

    def forward(self, x, n):
        self.state = x
        for _ in range(n.numpy()[0]):
            self.state = self.cell(self.state) + self.bias * 2
        return super().forward(self.state)


def listed(outputs):
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def loss_of(outputs):
    return L.sums([L.reduce_sum(L.sin(each)) for each in listed(outputs)])


def observe(function, x, n):
    x = D.to_variable(x)
    x.stop_gradient = False
    outputs = function(x, D.to_variable(n))
    loss_of(outputs).backward()
    return {"outputs": [each.numpy().tolist() for each in listed(outputs)], "gradient": x.gradient().tolist()}


def assert_close(got, expected):
    assert len(got) == len(expected)
    for ours, theirs in zip(got, expected):
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def check_saved(folder, name):
    executor = fluid.Executor(fluid.CPUPlace())
    with fluid.scope_guard(fluid.Scope()):
        program, feeds, fetches = fluid.io.load_inference_model(str(folder), executor)
        for given, expected in zip(INPUTS, expected_of("translated")[name]):
            assert_close(executor.run(program, dict(zip(feeds, given)), fetches), expected["outputs"])


def record():
    lines = []
    for name, make in SAMPLES.items():
        with D.guard():
            function = make()
            found = [observe(function, *each) for each in INPUTS]
        lines.append(f'"{name}":{json.dumps(found, separators=(",", ":"))}')
    expected_file("translated").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    warnings.simplefilter("ignore")
    if len(sys.argv) == 1:
        record()
    for name in SAMPLES if len(sys.argv) > 1 else ():
        check_saved(f"{sys.argv[1]}/{name}", name)
        print(name, "agrees")
