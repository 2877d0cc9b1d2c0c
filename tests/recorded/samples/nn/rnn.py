"""The recurrent layers of `fluid.contrib`, trained for two steps so that their gradients are compared too."""

from recorded.harness import Sample, fixed, fluid, ints, rand
from recorded.samples._operators import appending, sample_of_2_4

L, C = fluid.layers, fluid.contrib.layers
BATCH, LENGTHS = rand(2, 3, 2), ints(3, 1)
PADDED_LENGTHS = ints(3, 2, dtype="int32")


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


def rnn(mode, gates, layers=1, directions=1, lengths=None):
    count, parts = layers * directions, 1 + (mode == "LSTM")
    sizes = [size for at in range(count) for size in (3 if at < directions else 2 * directions, 2)]
    feeds = [rand(3, 2, 3), *(rand(count, 2, 2, salt=at) for at in range(parts))]
    feeds += [rand(2 * gates, size, salt=at) for at, size in enumerate(sizes)]
    feeds += [rand(2 * gates, salt=at) for at in range(2 * count)] + ([] if lengths is None else [lengths])
    slots = "Input " + "PreState " * parts + "WeightList " * 4 * count + "SequenceLength"
    attrs = {"mode": mode, "input_size": 3, "hidden_size": 2, "num_layers": layers, "is_bidirec": directions == 2}
    build = appending("rnn", slots, ["Out", *["State"] * parts, "Reserve", "DropoutState"], 1 + parts, **attrs)
    # With lengths, Paddle's gradient for the reversed state's weights parts from finite differences.
    return sample_of_2_4(build, *map(fixed, feeds), orders=1, grad=lengths is None or directions == 1, smooth=True)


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
    "rnn_lstm": rnn("LSTM", 4, layers=2),
    "rnn_lstm_lengths": rnn("LSTM", 4, directions=2, lengths=PADDED_LENGTHS),
    "rnn_gru": rnn("GRU", 3, directions=2),
    "rnn_tanh_lengths": rnn("RNN_TANH", 1, lengths=PADDED_LENGTHS),
    "rnn_relu": rnn("RNN_RELU", 1),
}
