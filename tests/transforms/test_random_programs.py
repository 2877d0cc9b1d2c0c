"""Random programs, which overwrite, alias and train their variables, give the same results in both modes."""

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from recorded.harness import ids, rand

import oarlock
from oarlock.paddle import fluid

L = fluid.layers
SHAPE = [-1, 2, 4, 4]


def table(_x, _y):
    words = fluid.default_main_program().global_block().var("label")
    return L.reshape(L.embedding(words, [3, 32], is_sparse=True, param_attr="table"), SHAPE)


def remembered(x, _y):
    memory = L.create_global_var([3, 2, 4, 4], 0.25, "float32", persistable=True)
    out = x + memory
    L.assign(x, memory)
    return out


def view_of_parameter(x, _y):
    weight = L.create_parameter([32], "float32", "viewed")
    return x * L.reshape(weight, [2, 4, 4])


STEPS = [
    *(lambda x, _, act=act: L.conv2d(x, 2, 3, padding=1, act=act) for act in (None, "relu", "tanh")),
    *(lambda x, _, act=act: L.reshape(L.fc(x, 32, act=act), SHAPE) for act in (None, "sigmoid", "softmax", "gelu")),
    lambda x, _: L.conv2d(x, 2, 1, param_attr="shared", bias_attr=False, act="sigmoid"),
    lambda x, _: L.fc(x, 4, num_flatten_dims=3, act="relu"),
    lambda x, _: L.tanh(L.matmul(x, L.create_parameter([4, 4], "float32")) + L.create_parameter([4], "float32")),
    lambda x, _: L.conv2d_transpose(L.pool2d(x, 2, "avg", 2), 2, filter_size=2, stride=2),
    lambda x, _: L.batch_norm(x + L.uniform_random([3, 2, 4, 4], seed=1)),
    lambda x, _: L.batch_norm(x + L.uniform_random([3, 2, 4, 4], seed=2), act="relu", data_layout="NHWC"),
    lambda x, y: L.relu(L.batch_norm(x + L.uniform_random([3, 2, 4, 4], seed=3)) + y),
    lambda x, y: L.batch_norm(L.uniform_random([3, 2, 1, 1], seed=4) + L.reduce_mean(x)) + y,
    lambda x, _: L.pool2d(L.tanh(x), 3, "avg", 1, 1),
    lambda x, _: L.dropout(x, 0.25, seed=3),
    lambda x, _: L.transpose(x, [0, 1, 3, 2]),
    lambda x, _: L.softsign(x) * 2 + 1,
    lambda x, _: x + L.sin(L.ones([4], "float32")),
    lambda x, y: x + y,
    lambda x, y: L.tanh(x * y),
    lambda x, y: L.sums([x, L.scale(y, 0.5)]),
    lambda x, y: L.concat([x[:, :1], L.split(y, 2, 1)[1]], 1),
    lambda x, y: L.assign(L.cos(x), y) if not (y.is_data or y.persistable) else y,
    lambda x, _: L.assign(x),
    table,
    remembered,
    view_of_parameter,
]
OPTIMIZERS = [
    lambda: fluid.optimizer.SGD(0.05, regularization=fluid.regularizer.L2Decay(0.1)),
    lambda: fluid.optimizer.Momentum(L.piecewise_decay([1], [0.05, 0.02]), 0.9),
    lambda: fluid.optimizer.Adam(0.02, epsilon=1e-2, grad_clip=fluid.clip.GradientClipByGlobalNorm(0.5)),
    lambda: fluid.optimizer.Adamax(0.02, epsilon=1e-2),
]

index = st.integers(0, 1000)
programs = st.fixed_dictionaries(
    {
        "steps": st.lists(st.tuples(st.sampled_from(STEPS), index, index), min_size=1, max_size=9),
        "optimizers": st.lists(st.sampled_from(OPTIMIZERS), max_size=2),
        "fetches": st.lists(index, max_size=4),
    }
)


def build(steps, optimizers, fetches):
    label = fluid.data("label", [-1, 1], "int64")
    values = [fluid.data("x", SHAPE)]
    for step, first, second in steps:
        values.append(step(values[-1 - first % 2 % len(values)], values[second % len(values)]))
    loss = L.mean(L.cross_entropy(L.fc(values[-1], 3, act="softmax"), label))
    for optimizer in optimizers:
        optimizer().minimize(loss)
    block = fluid.default_main_program().global_block()
    names = [name for op in block.ops for slot in op.outputs if slot != "XShape" for name in op.output(slot)]
    names = [name for name in names if block.has_var(name)]
    return [loss, *(names[position % len(names)] for position in fetches)]


def run(main, startup, fetch_list, optimize):
    oarlock.configure(optimize=optimize)
    exe, scope = fluid.Executor(fluid.CPUPlace()), fluid.Scope()
    exe.run(startup, scope=scope)
    results = []
    for step in range(3):
        x = rand(3, 2, 4, 4, salt=step)
        results += exe.run(main, {"x": x, "label": ids(3, 1, below=3)}, fetch_list, scope=scope)
        assert (x == rand(3, 2, 4, 4, salt=step)).all()
    return results + [np.array(scope.find_var(name).get_tensor()) for name in sorted(scope.local_var_names())]


@settings(max_examples=150)
@given(programs)
def test_both_modes_agree(recipe):
    main, startup = fluid.Program(), fluid.Program()
    main.random_seed = startup.random_seed = 3
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        fetch_list = build(**recipe)
    expected = run(main, startup, fetch_list, optimize=False)
    assume(all(np.abs(each).max() < 1e3 for each in expected))  # rounding decides the course of a run that diverges
    for tuned, reference in zip(run(main, startup, fetch_list, optimize=True), expected, strict=True):
        assert tuned.dtype == reference.dtype
        np.testing.assert_allclose(tuned, reference, rtol=1e-3, atol=1e-4 * max(1, np.abs(reference).max()))
