"""The operators and attributes that came with `paddle.nn`."""

import functools

from recorded import harness
from recorded.harness import constant, fixed, floats, fluid, ids, ints, probabilities, rand

Sample = functools.partial(harness.Sample, release="2.4")


def bare(op_type, inputs, outputs=("Out",), kept=1, **attrs):
    """`inputs` names the slot of each feed. A slot that is named twice gets a list."""

    def build(*feeds):
        block, slots, made = fluid.default_main_program().global_block(), {}, {}
        for slot, feed in zip(inputs.split(), feeds):
            slots.setdefault(slot, []).append(feed)
        results = [
            block.create_var(name=f"out{at}", dtype="uint8" if slot in ("Reserve", "DropoutState") else feeds[0].dtype)
            for at, slot in enumerate(outputs)
        ]
        for slot, result in zip(outputs, results):
            made.setdefault(slot, []).append(result)
        block.append_op(type=op_type, inputs=slots, outputs=made, attrs=attrs)
        return results[:kept]

    return build


def resize(method, x, *others, slots="X", **attrs):
    attrs = {"interp_method": method, "align_corners": False, "align_mode": 0, **attrs}
    return Sample(bare(f"{method}_interp_v2", slots, **attrs), x, *others, declared=not others)


def rnn(mode, gates, layers=1, directions=1, lengths=None):
    count, parts = layers * directions, 1 + (mode == "LSTM")
    sizes = [size for at in range(count) for size in (3 if at < directions else 2 * directions, 2)]
    feeds = [rand(3, 2, 3), *(rand(count, 2, 2, salt=at) for at in range(parts))]
    feeds += [rand(2 * gates, size, salt=at) for at, size in enumerate(sizes)]
    feeds += [rand(2 * gates, salt=at) for at in range(2 * count)] + ([] if lengths is None else [lengths])
    slots = "Input " + "PreState " * parts + "WeightList " * 4 * count + "SequenceLength"
    attrs = {"mode": mode, "input_size": 3, "hidden_size": 2, "num_layers": layers, "is_bidirec": directions == 2}
    build = bare("rnn", slots, ["Out", *["State"] * parts, "Reserve", "DropoutState"], 1 + parts, **attrs)
    # With lengths, Paddle's gradient for the reversed state's weights parts from finite differences.
    return Sample(build, *map(fixed, feeds), orders=1, grad=lengths is None or directions == 1, smooth=True)


IMAGE, VOLUME, LENGTHS = rand(1, 2, 3, 4), rand(1, 2, 2, 3, 3), ints(3, 2, dtype="int32")
plain_loss = functools.partial(
    bare, "softmax_with_cross_entropy", "Logits Label", ["Loss", "Softmax"], use_softmax=False
)

SAMPLES = {
    "rrelu": Sample(bare("rrelu", "X", ("Out", "Noise"), lower=0.1, upper=0.5, is_test=True), rand(3, 4)),
    "rrelu in training, with one slope": Sample(
        bare("rrelu", "X", ("Out", "Noise"), lower=0.25, upper=0.25, is_test=False), floats(-2, 0, 3), smooth=False
    ),
    "silu": Sample(bare("silu", "X"), rand(2, 3)),
    "celu": Sample(bare("celu", "X", alpha=0.5), rand(2, 3)),
    "softplus_beta": Sample(bare("softplus", "X", beta=3.0, threshold=1.5), rand(2, 3)),
    "log_softmax_operator": Sample(bare("log_softmax", "X", axis=1), rand(2, 3, 2)),
    "loss_of_probabilities": Sample(plain_loss(), probabilities(3, 4), ids(3, 1, below=4)),
    "soft_loss_of_probabilities": Sample(
        plain_loss(soft_label=True), probabilities(3, 4), constant(probabilities(3, 4)[::-1].copy())
    ),
    "output_padding": Sample(
        bare("conv2d_transpose", "Input Filter", ["Output"], strides=[2, 2], output_padding=[1, 0]),
        IMAGE,
        fixed(rand(2, 1, 2, 2)),
    ),
    "pad3d": Sample(bare("pad3d", "X", paddings=[1, 0, 0, 1, 1, 0], value=2.0), VOLUME),
    "pad3d_reflect": Sample(
        bare("pad3d", "X", paddings=[1, 2, 0, 1, 0, 0], mode="reflect", data_format="NDHWC"), VOLUME
    ),
    "pad3d_circular": Sample(bare("pad3d", "X", paddings=[1, 2, 0, 1, 0, 0], mode="circular"), VOLUME),
    "nearest_v2": resize("nearest", IMAGE, scale=[1.5, 0.7]),
    "nearest_v2_corners": resize("nearest", VOLUME, out_d=3, out_h=2, out_w=4, align_corners=True),
    "linear_v2": resize("linear", rand(1, 4, 2), out_w=7, data_layout="NHWC"),
    "bilinear_v2": resize("bilinear", IMAGE, scale=[1.5, 1.6]),
    "bilinear_v2_edges": resize("bilinear", IMAGE, fixed(ints(4, 3, dtype="int32")), slots="X OutSize", align_mode=1),
    "bilinear_v2_factor": resize("bilinear", IMAGE, harness.Feed(floats(1.5), True, True), slots="X Scale"),
    "trilinear_v2": resize("trilinear", VOLUME, out_d=3, out_h=2, out_w=4, align_corners=True),
    "bicubic_v2": resize("bicubic", IMAGE, out_h=5, out_w=3),
    "rnn_lstm": rnn("LSTM", 4, layers=2),
    "rnn_lstm_lengths": rnn("LSTM", 4, directions=2, lengths=LENGTHS),
    "rnn_gru": rnn("GRU", 3, directions=2),
    "rnn_tanh_lengths": rnn("RNN_TANH", 1, lengths=LENGTHS),
    "rnn_relu": rnn("RNN_RELU", 1),
}
