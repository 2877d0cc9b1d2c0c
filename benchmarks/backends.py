"""Trains small models with Adam and a changing batch size on two back ends, and compares losses and step times."""

import argparse
import time

import numpy as np

import oarlock
from oarlock.paddle import fluid

L = fluid.layers


def mlp():
    return L.fc(L.fc(fluid.data("x", [None, 784]), 128, act="relu"), 64, act="tanh")


def cnn():
    x = L.conv2d(L.reshape(fluid.data("x", [None, 784]), [-1, 1, 28, 28]), 16, 3, bias_attr=False)
    return L.pool2d(L.batch_norm(x, act="relu"), 2, pool_stride=2)


def lstm():
    hidden, _ = L.dynamic_lstm(L.fc(fluid.data("x", [None, 784], lod_level=1), 128), 128)
    return L.sequence_last_step(hidden)


def loop():
    x, rnn = fluid.data("x", [None, 784], lod_level=1), L.DynamicRNN()
    with rnn.block():
        row, before = rnn.step_input(x), rnn.memory(shape=[32])
        after = L.fc([row, before], 32, act="tanh")
        rnn.update_memory(before, after)
        rnn.output(after)
    return L.sequence_last_step(rnn())


def train(model, backend):
    """The losses, the seconds that the first round of batch sizes took, and the median seconds of a later step."""
    oarlock.configure(backend=backend)
    main, startup, random = fluid.Program(), fluid.Program(), np.random.RandomState(0)
    startup.random_seed = 1
    with fluid.program_guard(main, startup), fluid.scope_guard(fluid.Scope()):
        loss = L.mean(L.cross_entropy(L.fc(model(), 10, act="softmax"), fluid.data("y", [None, 1], "int64")))
        fluid.optimizer.Adam(1e-4).minimize(loss)
        exe, losses, times = fluid.Executor(fluid.CPUPlace()), [], []
        exe.run(startup)
        for size in [64, 48, 56] * 10:
            lengths = random.randint(1, 9, size) if model in (lstm, loop) else np.ones(size, int)
            x = random.randn(lengths.sum(), 784).astype("float32")
            x = fluid.create_lod_tensor(x, [lengths.tolist()], fluid.CPUPlace()) if model in (lstm, loop) else x
            feed, start = {"x": x, "y": random.randint(10, size=(size, 1))}, time.perf_counter()
            losses.append(exe.run(feed=feed, fetch_list=[loss])[0].item())
            times.append(time.perf_counter() - start)
    return np.array(losses), sum(times[:3]), np.median(times[3:])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="*", default=["mlp", "cnn", "lstm", "loop"])
for name in parser.parse_args().models:
    (truth, _, usual), (losses, start, step) = (train(globals()[name], each) for each in ("default", "inductor"))
    difference = np.abs(losses / truth - 1).max()
    print(f"{name}: start {start:.0f} s, step {step / usual:.2f} x default, losses within {difference:.0e}", flush=True)
