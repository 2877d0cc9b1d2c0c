import numpy as np
import pytest
import torch
from recorded.harness import rand

from oarlock.paddle import fluid
from oarlock.paddle.fluid import layers

ROWS = 64


def dense(x):
    return layers.softplus(layers.fc(x, 8, act="tanh"))


def convolution(x):
    image = layers.conv2d(layers.reshape(x, [-1, 2, 2, 2]), 2, 3, padding=1)
    return layers.reshape(layers.batch_norm(image, act="relu"), [-1, 8]) + x


def with_dropout(x):
    return layers.dropout(dense(x), 0.2)


def with_a_loop(x):
    steps, _ = layers.rnn(layers.GRUCell(4), layers.reshape(dense(x), [-1, 2, 4]))
    return layers.reshape(steps, [-1, 8])


def train(exe, block, checkpointed):
    """What is in the scope after two steps, and the most activations that were alive at once."""
    main, startup, scope = fluid.Program(), fluid.Program(), fluid.Scope()
    with fluid.program_guard(main, startup), fluid.unique_name.guard():
        hidden = [fluid.data("x", [-1, 8])]
        for _ in range(9):
            hidden.append(block(hidden[-1]))
        loss = layers.mean(layers.square(hidden[-1]))
        pairs = fluid.backward.append_backward(loss, checkpoints=hidden[3::3] if checkpointed else None)
        fluid.optimizer.SGD(0.05).apply_gradients(pairs)
    main = main.clone()
    torch.manual_seed(0)
    exe.run(startup, scope=scope)
    for _ in range(2):
        exe.run(main, {"x": rand(ROWS, 8)}, [loss.name], scope=scope)
    (plan,) = main.compiled.values()
    last = {value: node for node in plan.graph.nodes for value in (*node.writes(), *node.reads())}
    alive, peak = set(), 0
    for node in plan.graph.nodes:
        alive |= {value for value in node.writes() if value.spec.shape[:1] == (-1,)}
        peak, alive = max(peak, len(alive)), {value for value in alive if last[value] is not node}
    return [np.array(scope.find_var(each.name).get_tensor()) for each in main.list_vars() if each.persistable], peak


@pytest.mark.parametrize("block", [dense, convolution, with_dropout, with_a_loop])
def test_checkpoints_keep_less_and_change_nothing(exe, block):
    (expected, usual), (got, peak) = train(exe, block, False), train(exe, block, True)
    for pair in zip(got, expected, strict=True):
        np.testing.assert_allclose(*pair, 1e-5, 1e-6)
    assert peak < usual
