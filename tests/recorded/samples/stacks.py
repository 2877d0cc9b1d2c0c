"""The recurrent layers of `fluid.contrib`, trained for two steps so that their gradients are compared too."""

from recorded.harness import Sample, fluid, ints, rand

L, C = fluid.layers, fluid.contrib.layers
BATCH, LENGTHS = rand(2, 3, 2), ints(3, 1)


def trained(make, *feeds):
    def build(*inputs):
        outputs = L.utils.flatten(make(*inputs))
        fluid.optimizer.SGD(0.5).minimize(L.sums([L.mean(L.square(each - 1)) for each in outputs]))
        return outputs

    return Sample(build, *feeds, steps=2)


def states(x, count):
    return L.transpose(L.reshape(L.fc(x, count * 2), [-1, count, 2]), [1, 0, 2])


def named():
    return {"param_attr": fluid.ParamAttr("w"), "bias_attr": fluid.ParamAttr("b")}


def without_training(x):
    """Each of the two has its own kind of dropout."""
    outputs = C.basic_gru(x, None, 2, 2, dropout_prob=0.25)[0], C.basic_lstm(x, None, None, 2, 2, dropout_prob=0.25)[0]
    for block in fluid.default_main_program().blocks:
        for op in block.ops:
            if op.type == "dropout":
                op._set_attr("is_test", True)
    return outputs


SLOW = fluid.ParamAttr(learning_rate=0.5)
SAMPLES = {
    "gru": trained(lambda x: C.basic_gru(x, None, 2, batch_first=False, activation=L.softsign), BATCH),
    "gru both ways": trained(
        lambda x, n: C.basic_gru(x, states(x, 4), 2, 2, n, bidirectional=True, **named()), BATCH, LENGTHS
    ),
    "lstm": trained(lambda x: C.basic_lstm(x, None, None, 2, 2, forget_bias=0.3, **named()), BATCH),
    "lstm both ways": trained(
        lambda x, n: C.basic_lstm(
            x, states(x, 4), states(x, 4), 2, 2, n, bidirectional=True, param_attr=SLOW, bias_attr=SLOW
        ),
        BATCH,
        LENGTHS,
    ),
    "dropout": Sample(without_training, BATCH, steps=2),
    "units": trained(
        lambda x: C.BasicLSTMUnit("l", 3)(x, C.BasicGRUUnit("g", 3, gate_activation=L.softsign)(x, x), x), rand(2, 3)
    ),
}
