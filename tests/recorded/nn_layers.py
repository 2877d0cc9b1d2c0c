"""What a program can see of each layer of `paddle.nn`. Record it with 2.4.2, from `tests`:

python -m recorded.nn_layers
"""

import inspect
import json

from recorded.harness import expected_file, fluid
from recorded.samples._operators import P

LAYERS = """
AdaptiveAvgPool1D(2); AdaptiveAvgPool2D(2); AdaptiveAvgPool3D(2); AdaptiveMaxPool1D(2); AdaptiveMaxPool2D([2, 1])
AdaptiveMaxPool3D(2, True); AlphaDropout(); AvgPool1D(2); AvgPool2D(2, 1, divisor_override=3); AvgPool3D(2); BCELoss()
BCEWithLogitsLoss(); BatchNorm(2, 'relu'); BatchNorm1D(2); BatchNorm2D(2, 0.5, bias_attr=False, name='n')
BatchNorm3D(2); BiRNN(GRUCell(1, 2), GRUCell(1, 2)); Bilinear(1, 2, 3, name='n'); CELU(); CTCLoss(); ChannelShuffle(2)
Conv1D(2, 4, 3, 2, 1, padding_mode='reflect'); Conv1DTranspose(2, 4, 3, output_padding=1); Conv2D(2, 4, 3)
Conv2D(2, 4, 3, padding='same', groups=2, dilation=2); Conv2D(2, 4, 3, padding=[1, 1, 2, 2], data_format='NHWC')
Conv2D(2, 4, 3, padding=1, padding_mode='circular'); Conv2DTranspose(2, 4, 3, 2); Conv3D(2, 4, 1, padding=[1, 0, 2])
Conv3DTranspose(2, 4, 1); CosineEmbeddingLoss(); CosineSimilarity(); CrossEntropyLoss(); Dropout(0.1, name='n')
Dropout2D(); Dropout3D(); ELU(); Embedding(3, 2); Embedding(3, 2, -1, True, name='n'); Flatten(); Fold([4, 5], 2)
GELU(); GRU(1, 2, 2, time_major=True, dropout=0.1); GRUCell(1, 2); GroupNorm(1, 2); HSigmoidLoss(2, 3); Hardshrink()
Hardsigmoid(); Hardswish(); Hardtanh(); HingeEmbeddingLoss(); Identity(); InstanceNorm1D(2); InstanceNorm2D(2)
InstanceNorm3D(2, weight_attr=False, bias_attr=False); KLDivLoss(); L1Loss(); LSTM(1, 2, direction='bidirect')
LSTMCell(1, 2); LayerDict({'a': ReLU()}); LayerList([ReLU()]); LayerNorm([2, 3]); LeakyReLU(); Linear(1, 2, name='n')
LocalResponseNorm(3); LogSigmoid(); LogSoftmax(); MSELoss(); MarginRankingLoss(); MaxPool1D(2); MaxPool2D(2)
MaxPool3D(2); MaxUnPool1D(2); MaxUnPool2D(2); MaxUnPool3D(2); Maxout(2); Mish(); MultiHeadAttention(4, 2)
MultiLabelSoftMarginLoss(); NLLLoss(); PReLU(2); Pad1D(1); Pad2D([1, 0, 2, 1], 'reflect'); Pad3D(1); PairwiseDistance()
PairwiseDistance(1, 0.1, True); PixelShuffle(2, 'NHWC'); PixelUnshuffle(2); RNN(SimpleRNNCell(1, 2, 'relu')); RReLU()
ReLU(); ReLU('n'); ReLU6(); SELU(); Sequential(Sequential(ReLU()), Tanh()); Sigmoid(); Silu(); SimpleRNN(1, 2)
SimpleRNNCell(1, 2); SmoothL1Loss(); SoftMarginLoss(); Softmax(); Softmax2D(); Softplus(); Softshrink(); Softsign()
SpectralNorm([2, 3]); Swish(); SyncBatchNorm(2); Tanh(); Tanhshrink(); ThresholdedReLU(); Transformer(2, 1, 1, 1, 2)
TransformerDecoderLayer(2, 1, 2); TransformerEncoder(TransformerEncoderLayer(2, 1, 2), 2); TripletMarginLoss()
TransformerEncoderLayer(2, 1, 2); TripletMarginWithDistanceLoss(); Unfold(2); Upsample([2, 3], mode='bilinear')
Upsample(scale_factor=2); UpsamplingBilinear2D([2, 3]); UpsamplingNearest2D(None, 2); ZeroPad2D(1)
"""
CALLS = LAYERS.strip().replace("\n", "; ").split("; ")


def is_plain(value):
    if isinstance(value, (list, tuple)):
        return all(map(is_plain, value))
    return value is None or isinstance(value, (int, float, str))


def build(call):
    with fluid.unique_name.guard():
        return eval(call, dict(vars(P.nn)))


def describe(layer, attributes):
    parameters = inspect.signature(layer.forward).parameters.values()
    return {
        "repr": repr(layer),
        "inputs": " ".join(each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD),
        "state": " ".join(f"{key}={each.name}" for key, each in layer.state_dict().items()),
        "attributes": {name: getattr(layer, name, "absent") for name in attributes},
    }


def record(call):
    layer, common = build(call), {*vars(P.nn.Layer()), "_use_cudnn", "_use_mkldnn"} - {"_dtype"}
    attributes = [name for name, value in vars(layer).items() if is_plain(value) and name not in common]
    return {"module": type(layer).__module__, **describe(layer, attributes)}


if __name__ == "__main__":
    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    P.disable_static(P.CPUPlace())
    lines = [f"{json.dumps(call)}:{json.dumps(record(call), separators=(',', ':'))}" for call in CALLS]
    expected_file("nn_layers").write_text("{\n" + ",\n".join(lines) + "\n}\n")
