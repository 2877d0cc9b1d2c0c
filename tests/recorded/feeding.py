"""Scenarios with loaders and several places. To record them, from the `tests` folder with 1.6.1 and then 1.8.5:

python -m recorded.feeding
"""

import functools
import json
import os
import tempfile
import warnings

import numpy as np

from recorded import harness
from recorded.harness import fluid, ids, rand

L, CPU = fluid.layers, fluid.CPUPlace()
SCENARIOS = {}


def scenario(*variants, release="1.8"):
    """Registers a generator of observations, once for each tuple of arguments."""

    def register(function):
        for arguments in variants or [()]:
            SCENARIOS["-".join([function.__name__, *map(str, arguments)])] = (
                release,
                functools.partial(function, *arguments),
            )
        return function

    return register


def observe(name):
    main, startup = fluid.Program(), fluid.Program()
    main.random_seed = startup.random_seed = 7
    with fluid.program_guard(main, startup), fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        return plain(list(SCENARIOS[name][1]()))


def plain(seen):
    if isinstance(seen, fluid.LoDTensor):
        return harness.describe(seen)
    if isinstance(seen, dict):
        return {key: plain(seen[key]) for key in sorted(seen)}
    return seen if isinstance(seen, (str, int)) else [plain(each) for each in seen]


def started():
    executor = fluid.Executor(CPU)
    executor.run(fluid.default_startup_program())
    return executor


def run(program, feed, *fetches, **options):
    try:
        return fluid.Executor(CPU).run(program, feed, list(fetches), return_numpy=False, **options)
    except fluid.core.EOFException:
        return "end"
    except (fluid.core.EnforceNotMet, ValueError):
        return "refused"


def parallel(count, loss=None, program=None, **options):
    compiled = fluid.CompiledProgram(program or fluid.default_main_program())
    return compiled.with_data_parallel(loss and loss.name, places=fluid.cpu_places(count), **options)


def persistables():
    variables = filter(fluid.io.is_persistable, fluid.default_main_program().list_vars())
    return {variable.name: harness.stored(variable.name) for variable in variables}


def inputs():
    return [fluid.data("x", [-1, 3]), fluid.data("y", [-1, 1])]


def regression(x, y, optimizer=None, norm=False):
    hidden = L.fc(x, 2, act="tanh")
    loss = L.mean(L.square_error_cost(L.fc(L.batch_norm(hidden) if norm else hidden, 1), y))
    test = fluid.default_main_program().clone(for_test=True)
    (optimizer or fluid.optimizer.SGD(0.1)).minimize(loss)
    return loss, test


def batch(rows, salt=0):
    return {"x": rand(rows, 3, salt=salt), "y": rand(rows, 1, salt=salt)}


def batches(count):
    return lambda: (list(batch(2, salt).values()) for salt in range(count))


def samples():
    return ((rand(3, salt=salt), salt) for salt in range(5))


def sentences():
    return (([salt] * (salt % 3 + 1), salt) for salt in range(5))


# Loaders


@scenario((1, True, False), (2, True, False), (2, False, False), (2, False, True))
def iterable(count, drop_last, return_list):
    loader = fluid.io.DataLoader.from_generator(inputs(), 2, return_list=return_list, drop_last=drop_last)
    loader.set_batch_generator(batches(3), fluid.cpu_places(count))
    yield list(loader())
    yield list(loader)


@scenario((False, False), (False, True), (True, False), (True, True))
def sample_generator(ragged, drop_last):
    first = fluid.data("x", [-1, 1], "int64", 1) if ragged else fluid.data("x", [-1, 3])
    reader = fluid.io.PyReader([first, fluid.data("y", [-1, 1], "int64")], 2)
    reader.decorate_sample_generator(sentences if ragged else samples, 2, drop_last, CPU)
    yield list(reader())


@scenario((None, True), (None, False), ("train", True), ("train", False))
def py_reader(name, buffered):
    reader = L.py_reader(2, [[-1, 1], [-1, 1]], ["int64", "float32"], [1, 0], name, buffered)
    doubled = reader if buffered else L.double_buffer(reader)
    outputs = L.read_file(doubled)
    yield [reader.name, doubled.name]
    yield [[each.name, each.shape, int(each.dtype), each.lod_level, each.stop_gradient] for each in outputs]
    reader.decorate_paddle_reader(fluid.io.batch(sentences, 3))
    started()
    for steps in (3, 3):
        reader.start()
        yield [run(None, None, *outputs) for _ in range(steps)]
        reader.reset()


@scenario(("loader",), ("by_data",))
def training_from_reader(kind):
    x, y = inputs()
    if kind == "loader":
        reader = fluid.io.DataLoader.from_generator([x, y], 2, iterable=False).set_batch_generator(batches(2))
    else:
        reader = L.create_py_reader_by_data(2, [x, y])
        reader.decorate_tensor_provider(batches(2))
        x, y = L.read_file(reader)
    loss, test = regression(x * fluid.data("gain", [1]), y)
    executor, feed = started(), {"gain": harness.floats(2)}
    for program in (None, test):
        reader.start()
        yield [run(program, feed, loss) for _ in range(3)]
        reader.reset()
    yield persistables()
    with tempfile.TemporaryDirectory() as folder:
        fluid.io.save_persistables(executor, folder)
        yield sorted(os.listdir(folder))
        fluid.io.save_inference_model(folder, [x.name, y.name, "gain"], [loss], executor)
        program, names, targets = fluid.io.load_inference_model(folder, executor)
    yield [[op.type for op in program.global_block().ops], names]
    yield run(program, dict(zip(names, [*batch(2).values(), feed["gain"]])), *targets)


@scenario()
def reader_overrules_feed():
    x, y = inputs()
    loader = fluid.io.DataLoader.from_generator([x, y], 2, iterable=False).set_batch_generator(batches(2))
    doubled = x * 2
    loader.start()
    yield run(None, batch(1, salt=9), doubled)
    yield run(fluid.default_main_program()._inference_optimize(), batch(1, salt=9), doubled)
    loader.reset()


# Several places


@scenario((2, 4), (2, 5), (3, 7), (3, 4), (4, 5), (2, 1))
def split(count, rows):
    loss, test = regression(*inputs())
    started()
    train = parallel(count, loss)
    yield run(train, batch(rows), loss, "x", "fc_1.w_0@GRAD", "fc_1.tmp_1@GRAD")
    yield run(parallel(count, None, test, share_vars_from=train), batch(rows), loss, "fc_1.tmp_1")
    yield persistables()


@scenario((2, 5), (3, 7), (3, 4), release="1.6")
def older_split(count, rows):
    total = L.reduce_sum(L.data("x", [1]))
    yield run(parallel(count), {"x": rand(rows, 1)}, total)


@scenario((True,), (False,))
def split_sequences(merged):
    out = fluid.data("x", [-1, 2], lod_level=2) * 2
    feed = {"x": fluid.create_lod_tensor(rand(9, 2), [[2, 1, 2], [1, 3, 2, 2, 1]], CPU)}
    yield run(parallel(2), feed, out, return_merged=merged)


@scenario((1,), (2,))
def list_of_feeds(count):
    loss, test = regression(*inputs())
    started()
    train, feeds = parallel(2, loss), [batch(at + 1, at) for at in range(count)]
    yield run(train, feeds, loss)
    yield run(parallel(2, None, test, share_vars_from=train), feeds, loss)


@scenario((True, True), (False, True), (False, False))
def loader_on_places(trains, drop_last):
    x, y = inputs()
    loader = fluid.io.DataLoader.from_generator([x, y], 4, iterable=False, drop_last=drop_last)
    loss, test = regression(x, y)
    started()
    program = parallel(2, loss) if trains else parallel(2, None, test)
    loader.set_batch_generator(batches(5))
    for _ in range(2):
        loader.start()
        while True:
            found = run(program, None, loss)
            yield found
            if isinstance(found, str):
                break
        loader.reset()


@scenario()
def clipping_decay_and_schedule():
    rate = L.piecewise_decay([1, 2], [0.5, 0.2, 0.1]) * L.exponential_decay(1.0, 1, 0.9)
    steps = L.autoincreased_step_counter()
    clip, decay = fluid.clip.GradientClipByGlobalNorm(0.05), fluid.regularizer.L2Decay(0.1)
    loss, _ = regression(*inputs(), fluid.optimizer.Momentum(rate, 0.9, regularization=decay, grad_clip=clip))
    started()
    train = parallel(2, loss)
    for step in range(3):
        yield run(train, batch(5, step), loss, rate, steps, "fc_0.w_0")
    yield persistables()


@scenario((False,), (True,))
def sparse(lazy):
    table = L.embedding(fluid.data("x", [-1, 1], "int64"), [8, 2], is_sparse=True)
    loss = L.mean(L.square(table + 1))
    fluid.optimizer.Adam(0.1, lazy_mode=lazy).minimize(loss)
    started()
    train = parallel(2, loss)
    for rows in (5, 2, 3):
        yield run(train, {"x": ids(rows, 1, below=8)}, loss)
    yield persistables()


@scenario()
def batch_norm():
    loss, test = regression(*inputs(), norm=True)
    started()
    train = parallel(2, loss)
    for step in range(3):
        yield run(train, batch(8, step), loss, "batch_norm_0.w_1")
    yield run(parallel(2, None, test, share_vars_from=train), batch(4), loss)
    yield run(test, batch(4), loss)
    yield run(train, batch(8), "batch_norm_0.w_2")
    yield persistables()


@scenario((1,), (2,))
def fed_rate(size):
    rate = L.create_global_var([1], 0.0, "float32", persistable=True, name="rate")
    loss, _ = regression(*inputs(), fluid.optimizer.SGD(rate))
    started()
    train = parallel(2, loss)
    for step in range(2):
        yield run(train, dict(batch(4, step), rate=np.linspace(0.1, 0.5, size, dtype="float32")), loss)
    yield persistables()


@scenario(("One", 2), ("Customized", 2), ("Customized", 1))
def gradient_scale(kind, count):
    loss, _ = regression(*inputs())
    started()
    strategy = fluid.BuildStrategy()
    strategy.gradient_scale_strategy = getattr(fluid.BuildStrategy.GradientScaleStrategy, kind)
    seed = {loss.name + "@GRAD": harness.floats(3, 0.5)[:count]} if kind == "Customized" else {}
    yield run(parallel(count, loss, build_strategy=strategy), dict(batch(4), **seed), loss)
    yield persistables()


@scenario()
def parallel_executor():
    loss, test = regression(*inputs())
    started()
    strategy = fluid.BuildStrategy()
    strategy.reduce_strategy = fluid.BuildStrategy.ReduceStrategy.Reduce
    os.environ["CPU_NUM"] = "3"
    try:
        train = fluid.ParallelExecutor(False, loss.name, build_strategy=strategy)
        yield [train.device_count, train.run([loss.name], batch(6), return_numpy=False)]
        testing = fluid.ParallelExecutor(False, main_program=test, share_vars_from=train)
        yield testing.run([loss.name], batch(6), return_numpy=False)
        yield run(fluid.CompiledProgram(test), batch(6), loss)
    finally:
        del os.environ["CPU_NUM"]


@scenario()
def strategy_defaults():
    added_in_2x = [
        "allow_cuda_graph_capture",
        "bkcl_comm_num",
        "enable_addto",
        "fix_op_run_order",
        "fuse_bn_add_act_ops",
        "fuse_gemm_epilogue",
    ]
    for strategy in (fluid.BuildStrategy(), fluid.ExecutionStrategy()):
        values = {name: getattr(strategy, name) for name in dir(strategy) if name.islower() and name[0] != "_"}
        yield {name: str(value) for name, value in values.items() if name not in added_in_2x}


if __name__ == "__main__":
    import paddle

    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    warnings.simplefilter("ignore")
    expected = harness.expected_of("feeding")
    expected.update((name, observe(name)) for name in SCENARIOS if SCENARIOS[name][0] == paddle.__version__[:3])
    lines = [f'"{name}":{json.dumps(expected[name], separators=(",", ":"))}' for name in SCENARIOS if name in expected]
    harness.expected_file("feeding").write_text("{\n" + ",\n".join(lines) + "\n}\n")
