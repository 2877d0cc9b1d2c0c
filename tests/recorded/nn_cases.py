"""Small uses of `paddle.nn`, each run in a static program and in dygraph mode. Record them with 2.4.2, from `tests`:

python -m recorded.nn_cases
"""

import json
import warnings

import numpy as np

from recorded.harness import expected_file, floats, fluid, ids, ints, positive, probabilities, rand

try:
    from oarlock.paddle import nn
except ImportError:
    from paddle import nn

F, L, I = nn.functional, fluid.layers, nn.initializer  # noqa: E741
ROWS, OTHER, SIGNAL, IMAGE, VOLUME = (
    rand(3, 4) * 4,
    rand(3, 4, salt=1),
    rand(2, 4, 5),
    rand(2, 2, 4, 3),
    rand(1, 2, 3, 2, 3),
)
STEPS, LENGTHS, CLASSES, SIGNS = rand(2, 3, 4), ints(3, 2), ints(1, 3, 0), np.sign(rand(3, 4, salt=2))
CAUSAL = np.tril(np.ones((3, 3), "int64"))


def layer(name, *args, **kwargs):
    return lambda: getattr(nn, name)(*args, **kwargs)


def function(name, *args, **kwargs):
    return lambda: lambda *inputs: getattr(F, name)(*inputs, *args, **kwargs)


class Decoding(nn.Layer):
    def __init__(self):
        super().__init__()
        self.decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 3, 0.0), 2)

    def forward(self, memory, first, second):
        _, cache = self.decoder(first, memory, cache=self.decoder.gen_cache(memory))
        out, cache = self.decoder(second, memory, cache=cache)
        return out, cache[1][0].k


def evaluating(make):
    def made():
        built = make()
        built.eval()
        return built

    return made


_PLAIN = "CELU ELU GELU Hardshrink Hardsigmoid Hardswish Hardtanh LeakyReLU LogSigmoid LogSoftmax Mish PReLU ReLU ReLU6 SELU Sigmoid Silu Softmax Softplus Softshrink Softsign Swish Tanh Tanhshrink ThresholdedReLU Identity"  # noqa: E501
CASES = {name: (layer(name), ROWS) for name in _PLAIN.split()}
CASES.update(
    prelu_last=(layer("PReLU", 3, data_format="NHWC"), IMAGE),
    softmax2d=(layer("Softmax2D"), IMAGE),
    maxout=(layer("Maxout", 2), IMAGE),
    glu=(function("glu"), ROWS),
    rrelu=(evaluating(layer("RReLU")), ROWS),
    linear=(layer("Linear", 5, 2), SIGNAL),
    linear_vector=(layer("Linear", 4, 2, bias_attr=False), ROWS[0]),
    bilinear=(layer("Bilinear", 4, 4, 2), ROWS, OTHER),
    embedding=(layer("Embedding", 4, 2, -1), CLASSES),
    flatten=(layer("Flatten"), IMAGE),
    one_hot=(function("one_hot", 4), CLASSES),
    label_smooth=(function("label_smooth"), OTHER),
    dropout=(evaluating(layer("Dropout", 0.25, mode="downscale_in_infer")), ROWS),
    conv1d=(layer("Conv1D", 4, 2, 3, 2, [1, 2], groups=2), SIGNAL),
    conv1d_last=(layer("Conv1D", 5, 2, 2, padding="same", data_format="NLC"), SIGNAL),
    conv2d=(layer("Conv2D", 2, 2, 3, padding=1, padding_mode="reflect"), IMAGE),
    depthwise=(layer("Conv2D", 3, 3, 2, groups=3, data_format="NHWC"), IMAGE),
    conv3d=(layer("Conv3D", 2, 1, 2, dilation=[2, 1, 1]), VOLUME),
    conv1d_transpose=(layer("Conv1DTranspose", 4, 1, 3, 2, 1), SIGNAL),
    conv2d_transpose=(layer("Conv2DTranspose", 2, 1, 2, 2, 1, [1, 0]), IMAGE),
    conv3d_transpose=(layer("Conv3DTranspose", 2, 1, 2), VOLUME),
    avg_pool1d=(layer("AvgPool1D", 2, padding=1, exclusive=False), SIGNAL),
    avg_pool2d=(layer("AvgPool2D", 2, ceil_mode=True, divisor_override=3), IMAGE),
    avg_pool2d_ceil=(layer("AvgPool2D", 3, 2, [1, 0], True, False), IMAGE),
    avg_pool3d=(layer("AvgPool3D", 2, 1), VOLUME),
    max_pool1d=(layer("MaxPool1D", 2, return_mask=True), SIGNAL),
    max_pool2d=(layer("MaxPool2D", 2, padding="SAME", data_format="NHWC"), IMAGE),
    max_pool3d=(layer("MaxPool3D", 2, 1), VOLUME),
    adaptive_avg1d=(layer("AdaptiveAvgPool1D", 3), SIGNAL),
    adaptive_avg2d=(layer("AdaptiveAvgPool2D", [None, 2]), IMAGE),
    adaptive_avg3d=(layer("AdaptiveAvgPool3D", 2), VOLUME),
    adaptive_max1d=(layer("AdaptiveMaxPool1D", 2), SIGNAL),
    adaptive_max2d=(layer("AdaptiveMaxPool2D", 2, True), IMAGE),
    adaptive_max3d=(layer("AdaptiveMaxPool3D", 2), VOLUME),
    batch_norm1d=(layer("BatchNorm1D", 4, weight_attr=False), ROWS),
    batch_norm2d=(layer("BatchNorm2D", 3, data_format="NHWC"), IMAGE),
    batch_norm3d=(evaluating(layer("BatchNorm3D", 2)), VOLUME),
    layer_norm=(layer("LayerNorm", [4, 5]), SIGNAL),
    group_norm=(layer("GroupNorm", 2, 4), SIGNAL),
    instance_norm1d=(layer("InstanceNorm1D", 4), SIGNAL),
    instance_norm2d=(layer("InstanceNorm2D", 2), IMAGE),
    local_response=(layer("LocalResponseNorm", 2, 0.5), SIGNAL),
    local_response_last=(layer("LocalResponseNorm", 3, 0.5, data_format="NHWC"), IMAGE),
    normalize=(function("normalize", 3), ROWS),
    pad_all=(function("pad", [1, 0, 0, 2], value=2), ROWS),
    pad1d=(layer("Pad1D", [1, 2], "reflect", data_format="NLC"), STEPS),
    pad2d=(layer("Pad2D", [1, 0, 0, 2], "circular"), IMAGE),
    pad_by_tensor=(function("pad", "replicate"), IMAGE, ints(1, 0, 0, 2, dtype="int32")),
    pad3d=(layer("Pad3D", [1, 0, 0, 1, 0, 0], value=3.0), VOLUME),
    zero_pad=(layer("ZeroPad2D", [1, 0, 0, 0]), IMAGE),
    nearest=(layer("UpsamplingNearest2D", scale_factor=1.5), IMAGE),
    bilinear_corners=(layer("UpsamplingBilinear2D", [3, 4]), IMAGE),
    area=(layer("Upsample", [2, 2], mode="area"), IMAGE),
    pixel_shuffle=(layer("PixelShuffle", 2), rand(1, 8, 1, 2)),
    pixel_shuffle_last=(layer("PixelShuffle", 2, "NHWC"), rand(1, 1, 2, 8)),
    pixel_unshuffle=(layer("PixelUnshuffle", 2, "NHWC"), rand(1, 2, 4, 2)),
    channel_shuffle=(layer("ChannelShuffle", 2), rand(1, 6, 1, 2)),
    unfold=(layer("Unfold", 2, [2, 1], [0, 1], 2), IMAGE),
    temporal_shift=(function("temporal_shift", 2, 0.4, data_format="NHWC"), IMAGE),
    affine_grid=(function("affine_grid", [1, 1, 2, 3], False), rand(1, 2, 3)),
    grid_sample=(function("grid_sample", padding_mode="reflection", align_corners=False), IMAGE, rand(2, 2, 2, 2) * 2),
    unpool1d=(lambda: lambda x: nn.MaxUnPool1D(2)(*F.max_pool1d(x, 2, return_mask=True)), STEPS),
    unpool2d=(lambda: lambda x: nn.MaxUnPool2D(2, output_size=[4, 3])(*F.max_pool2d(x, 2, return_mask=True)), IMAGE),
    cosine=(layer("CosineSimilarity"), ROWS, OTHER),
    distance=(layer("PairwiseDistance", keepdim=True), ROWS, OTHER),
    cross_entropy=(layer("CrossEntropyLoss"), ROWS, CLASSES),
    cross_entropy_none=(layer("CrossEntropyLoss", reduction="none"), ROWS, CLASSES),
    cross_entropy_ignored=(layer("CrossEntropyLoss", ignore_index=3), ROWS, CLASSES[:, None]),
    cross_entropy_negative=(layer("CrossEntropyLoss"), ROWS, ints(1, -100, 0)),
    cross_entropy_weighted=(function("cross_entropy", ignore_index=1, axis=1), SIGNAL, ids(2, 5, below=4), positive(4)),
    cross_entropy_soft=(function("cross_entropy", soft_label=True), ROWS, probabilities(3, 4), positive(4)),
    cross_entropy_plain=(layer("CrossEntropyLoss", use_softmax=False), probabilities(3, 4), CLASSES),
    nll=(function("nll_loss"), ROWS, CLASSES, positive(4)),
    nll_signal=(layer("NLLLoss", reduction="none"), SIGNAL, ids(2, 5, below=4)),
    mse=(layer("MSELoss"), ROWS, OTHER),
    l1=(layer("L1Loss", "sum"), ROWS, OTHER),
    smooth_l1=(layer("SmoothL1Loss", delta=2.0), ROWS, OTHER),
    kl=(layer("KLDivLoss", "batchmean"), ROWS, probabilities(3, 4)),
    bce=(function("binary_cross_entropy"), probabilities(3, 4), SIGNS.clip(0), positive(4)),
    bce_logits=(lambda: lambda x, y, w: nn.BCEWithLogitsLoss(w, pos_weight=w)(x, y), ROWS, SIGNS.clip(0), positive(4)),
    focal=(function("sigmoid_focal_loss"), ROWS, SIGNS.clip(0), floats(2)),
    ctc=(layer("CTCLoss"), rand(4, 2, 3), ints([1, 2], [2, 1], dtype="int32"), ints(4, 3), ints(2, 1)),
    hsigmoid=(layer("HSigmoidLoss", 4, 5), ROWS, CLASSES[:, None]),
    margin_ranking=(layer("MarginRankingLoss", 0.5), ROWS, OTHER, SIGNS),
    soft_margin=(layer("SoftMarginLoss"), ROWS, SIGNS),
    multi_label=(layer("MultiLabelSoftMarginLoss"), ROWS, SIGNS.clip(0)),
    hinge=(layer("HingeEmbeddingLoss"), ROWS, SIGNS),
    cosine_embedding=(layer("CosineEmbeddingLoss", -0.5), ROWS, OTHER, ints(1, -1, -1)),
    triplet=(layer("TripletMarginLoss", swap=True, p=3), ROWS, OTHER, SIGNS),
    triplet_distance=(layer("TripletMarginWithDistanceLoss"), ROWS, OTHER, SIGNS),
    attention=(layer("MultiHeadAttention", 4, 2, need_weights=True), STEPS, STEPS * 2, -STEPS, CAUSAL),
    transformer=(layer("Transformer", 4, 2, 2, 1, 3, 0.0, "gelu", normalize_before=True), STEPS, -STEPS, CAUSAL),
    transformer_norm_after=(layer("Transformer", 4, 2, 1, 1, 3, 0.0), STEPS, -STEPS),
    decoding=(Decoding, STEPS, rand(2, 1, 4), rand(2, 1, 4, salt=1)),
    lstm=(layer("LSTM", 4, 2, 2, "bidirect"), STEPS),
    gru=(layer("GRU", 4, 2, time_major=True), STEPS, rand(1, 3, 2)),
    simple_rnn=(layer("SimpleRNN", 4, 2, 2, activation="relu"), STEPS),
    lstm_without_bias=(layer("LSTM", 4, 2, 2, "bidirect", bias_hh_attr=False), STEPS),
    lstm_cell=(layer("LSTMCell", 4, 2), OTHER),
    reversed_cell=(lambda: nn.RNN(nn.GRUCell(4, 2), True), STEPS, rand(2, 2), LENGTHS),
    two_cells=(lambda: nn.BiRNN(nn.SimpleRNNCell(4, 2), nn.LSTMCell(4, 2)), STEPS),
    dirac=(layer("Conv1D", 4, 4, 3, weight_attr=fluid.ParamAttr("kept", I.Dirac(2))), SIGNAL),
    assigned=(layer("Linear", 4, 3, fluid.ParamAttr("kept", I.Assign(OTHER.T.tolist()))), ROWS),
)
# In a static program Paddle loses the mask of the one and the gradient of the other.
EAGER_ONLY = ("adaptive_max2d", "label_smooth")


def start_of(parameter):
    return (
        None
        if parameter.name == "kept"
        else positive(*parameter.shape, salt=len(parameter.name)) - np.float32(not parameter.stop_gradient)
    )


def total(outputs):
    return L.sums([L.reduce_sum(L.sin(each)) for each in outputs if each.dtype == fluid.core.VarDesc.VarType.FP32])


def state_of(made):
    return made.state_dict() if isinstance(made, nn.Layer) else {}


def eagerly(make, *arrays):
    with fluid.dygraph.guard(fluid.CPUPlace()):
        made, inputs = make(), [fluid.dygraph.to_variable(np.array(each)) for each in arrays]
        for parameter in state_of(made).values():
            if start_of(parameter) is not None:
                parameter.set_value(start_of(parameter))
        inputs[0].stop_gradient = arrays[0].dtype.kind != "f"
        outputs = L.utils.flatten(made(*inputs))
        values = [each.numpy() for each in outputs]
        if not inputs[0].stop_gradient:
            total(outputs).backward()
            values.append(inputs[0].gradient())
        nn.Layer().train()
        return state_of(made), values


def statically(make, *arrays):
    main, startup, executor = fluid.Program(), fluid.Program(), fluid.Executor(fluid.CPUPlace())
    with fluid.program_guard(main, startup), fluid.scope_guard(fluid.Scope()):
        made, inputs = make(), [fluid.data(f"in{at}", each.shape, each.dtype.name) for at, each in enumerate(arrays)]
        inputs[0].stop_gradient = arrays[0].dtype.kind != "f"
        outputs = L.utils.flatten(made(*inputs))
        if not inputs[0].stop_gradient:
            outputs += fluid.gradients(total(outputs), inputs[0])
        executor.run(startup)
        for parameter in state_of(made).values():
            if start_of(parameter) is not None:
                fluid.global_scope().find_var(parameter.name).get_tensor().set(start_of(parameter), fluid.CPUPlace())
        return state_of(made), executor.run(main, {f"in{at}": each for at, each in enumerate(arrays)}, outputs)


def observe(name, mode):
    with fluid.unique_name.guard(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        state, values = {"eager": eagerly, "static": statically}[mode](*CASES[name])
    return {
        "state": [f"{key} {each.name} {list(each.shape)}" for key, each in state.items()],
        "shapes": [list(each.shape) for each in values],
        "values": [float(f"{value:.7g}") for each in values for value in each.flat],
    }


if __name__ == "__main__":
    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    lines = []
    for case in CASES:
        seen = {}
        for mode in ("eager",) if case in EAGER_ONLY else ("eager", "static"):
            try:
                seen[mode] = observe(case, mode)
            except Exception as error:
                print(f"{case} fails, {mode}: {str(error).strip()[-300:]}")
        first, last = seen.get("eager"), seen.get("static")
        if (
            first
            and last
            and first["shapes"] == last["shapes"]
            and np.allclose(first["values"], last["values"], 1e-5, 1e-6)
            and first["state"] == last["state"]
        ):
            del seen["static"]
        elif first and last:
            print(f"{case} differs between the modes")
        lines.append(f'"{case}":{json.dumps(seen, separators=(",", ":"))}')
    expected_file("nn_cases").write_text("{\n" + ",\n".join(lines) + "\n}\n")
