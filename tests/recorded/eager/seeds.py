"""The numbers that follow `paddle.seed`. A last draw shows that each call took as much of the stream as Paddle's."""

import numpy as np

from recorded.eager import Scenarios
from recorded.harness import fluid, rand
from recorded.samples._operators import P

SCENARIOS = Scenarios()
BOTH = ("2.4", "2.6")
RATES = [0, 0.5, 3, 11.9, 12, 20.5, 300, 1e5]
WEIGHTS = [[1, 0, 2, 3, 0.5, 4], [5, 1, 1, 0, 2, 0]]


def floats(values, dtype="float32"):
    return P.to_tensor(np.array(values, dtype))


DRAWS = {
    "uniform": lambda: [P.rand([3]), P.uniform([3], "float64", -2, 5), P.uniform([2], seed=7), P.ones([2]).uniform_()],
    "normal": lambda: [P.randn([3]), P.randn([3], "float64"), P.normal(1, 2, [2]), P.normal(floats([1, 9]), 0.5)],
    "many normal": lambda: P.randn([70001])[-3:],
    "integers": lambda: [P.randint(-5, 2**30, [3]), P.randint(9, None, [4], "int32"), P.randint(1, None, [2])],
    "randperm": lambda: [P.randperm(size) for size in (1, 2, 7, 10)],
    "bernoulli": lambda: [P.bernoulli(floats(np.linspace(0, 1, 9), dtype)) for dtype in ("float32", "float64")],
    "multinomial": lambda: [P.multinomial(floats(WEIGHTS), 4, again) for again in (True, False)],
    "poisson": lambda: [P.poisson(floats(RATES)), P.poisson(floats(RATES * 300)).astype("int64").sum().item()],
    "exponential": lambda: [P.ones([3], dtype).exponential_(2.0) for dtype in ("float32", "float64")],
    "dropout": lambda: [P.nn.functional.dropout(P.ones([12]), p) for p in (0.3, 1.0, 0.0, 0.6)],
    "slices dropped": lambda: P.nn.functional.dropout2d(P.ones([2, 4, 1, 2])),
    "alpha_dropout": lambda: P.nn.functional.alpha_dropout(P.ones([8])),
    "long stream": lambda: [P.rand([4_500_000])[-2:] for _ in range(3)],
}
INITIALIZERS = "Uniform Normal TruncatedNormal XavierNormal XavierUniform KaimingNormal KaimingUniform Orthogonal"
LAYERS = {
    "dense": lambda nn: nn.Sequential(nn.Linear(4, 5), nn.Dropout(), nn.LayerNorm(5), nn.Linear(5, 2)),
    "convolutions": lambda nn: nn.Sequential(nn.Conv1D(3, 4, 2), nn.BatchNorm1D(4), nn.Conv1DTranspose(4, 2, 2)),
    "transformer": lambda nn: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6), 2),
    "lstm": lambda nn: nn.LSTM(4, 3, 2, "bidirect"),
    "gru with dropout": lambda nn: nn.GRU(4, 3, 3, dropout=0.5),
}


@SCENARIOS.add(releases=BOTH)
def a_layer_that_a_property_builds():
    class Head(P.nn.Layer):
        width = property(fset=lambda self, width: setattr(self, "linear", P.nn.Linear(2, width)))

    P.seed(3)
    head = Head()
    head.width = 3
    yield head.linear.weight, P.rand([1])


@SCENARIOS.add(*DRAWS, releases=BOTH)
def draws(kind):
    P.seed(5)
    yield DRAWS[kind]()
    yield P.rand([1])


@SCENARIOS.add(releases=["2.6"])
def newer_draws():
    P.seed(5)
    yield P.ones([3]).normal_(1, 2), P.ones([3]).geometric_(0.3)
    yield P.tensor.random.gaussian([3], seed=3)
    state = P.get_rng_state()
    yield P.rand([2])
    P.set_rng_state(state)
    yield P.rand([2])


@SCENARIOS.add(releases=BOTH)
def generator():
    made = P.seed(2**40 + 1)
    P.rand([400])
    state = made.get_state()
    yield made.initial_seed(), P.rand([2]), P.get_cuda_rng_state()
    made.manual_seed(1)
    made.set_state(state)
    yield made.initial_seed(), P.rand([2])


@SCENARIOS.add(releases=BOTH)
def initializers():
    P.seed(6)
    for name in INITIALIZERS.split():
        for shape in ([2, 3], [3, 1, 2]):
            yield P.create_parameter(shape, "float32", default_initializer=getattr(P.nn.initializer, name)())
    yield P.nn.Embedding(3, 2).weight


def loss_of(net, x):
    out = net(x)
    return P.mean(P.sin(out[0] if isinstance(out, tuple) else out))


@SCENARIOS.add(*LAYERS, releases=BOTH)
def training(kind):
    P.seed(7)
    net = LAYERS[kind](P.nn)
    optimizer = P.optimizer.SGD(0.1, net.parameters())
    for _ in range(3):
        loss = loss_of(net, floats(rand(2, 3, 4)))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        yield loss.item()


@SCENARIOS.add("dense", "convolutions", "transformer", releases=BOTH)
def static_training(kind):
    programs = P.static.program_guard(P.static.Program(), P.static.Program())
    with fluid.framework._dygraph_guard(None), programs, fluid.scope_guard(fluid.core.Scope()):
        P.seed(7)
        loss = loss_of(LAYERS[kind](P.nn), P.static.data("x", [2, 3, 4]))
        P.optimizer.SGD(0.1).minimize(loss)
        exe = P.static.Executor(P.CPUPlace())
        exe.run(P.static.default_startup_program())
        losses = [exe.run(feed={"x": rand(2, 3, 4)}, fetch_list=[loss])[0].item() for _ in range(3)]
    yield losses
