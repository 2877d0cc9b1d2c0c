"""The rarer functions of `paddle.nn`, decoding, and what toolkits do to a `Layer`."""

import importlib

import numpy as np

from recorded.eager import Scenarios, tensor
from recorded.harness import rand
from recorded.samples._operators import P

SCENARIOS, BOTH, NEWEST = Scenarios(), ("2.4", "2.6"), ("2.6",)
ROWS, COUNTS = rand(3, 4), [[0, 1, 2, 5], [3, 0, 1, 1], [2, 2, 7, 0]]


def ints(*values):
    return tensor(*values, dtype="int64", constant=True)


def constant(values):
    return tensor(*values, constant=True)


def with_gradient(function, values=ROWS):
    x = tensor(*values)
    out = function(P.nn.functional, x)
    (out * constant(rand(int(np.prod(out.shape)), salt=3)).reshape(out.shape)).sum().backward()
    return out.shape, out, x.grad


def pinned(layer):
    for salt, each in enumerate(layer.parameters()):
        each.set_value(rand(*each.shape, salt=salt))
    return layer


SHARED = {
    "npair": lambda F, x: F.npair_loss(x, x * x, constant([1, 0, 1])),
    "ignored": lambda F, x: F.cross_entropy(x, ints(1, -100, 3)),
    "fold": lambda F, x: F.fold(x.reshape([1, 4, 3]), [2, 4], 2),
    "name from torch": lambda F, x: P.nn.LeakyReLU(0.5, True)(F.tanh(x, True)),
    "same mask": lambda F, x: F.max_pool2d(x.reshape([1, 1, 2, 6]), 2, 2, "same", True)[0],
    "unpool": lambda F, x: F.max_unpool3d(*F.max_pool3d(x.reshape([1, 1, 2, 3, 2]), 2, 1, return_mask=True), 2, 1),
}
NEWER = {
    "smoothed": lambda F, x: F.cross_entropy(x, ints(1, 0, 3), label_smoothing=0.2),
    "smoothed rows": lambda F, x: F.cross_entropy(x, ints(1, 0, 3), reduction="none", label_smoothing=0.2),
    "smoothed weighted": lambda F, x: F.cross_entropy(x, ints(1, 0, 3), constant([1, 2, 3, 4]), label_smoothing=0.2),
    "smoothed soft": lambda F, x: F.cross_entropy(x, F.softmax(constant(COUNTS)), soft_label=True, label_smoothing=0.2),
    "poisson": lambda F, x: F.poisson_nll_loss(x, constant(COUNTS) + 0.5, full=True, reduction="none"),
    "poisson rates": lambda F, x: P.nn.PoissonNLLLoss(False, epsilon=0.1)(x * x, constant(COUNTS)),
    "gaussian": lambda F, x: P.nn.GaussianNLLLoss(True, 0.3, "none")(x, constant(COUNTS), constant([0.1, 1, 2])),
    "multi margin": lambda F, x: F.multi_margin_loss(x, ints(1, 0, 3), 2, 0.5, reduction="none"),
    "multi margin weighted": lambda F, x: P.nn.MultiMarginLoss(weight=constant([1, 2, 3, 4]))(x, ints(1, 0, 3)),
    "glu": lambda F, x: P.nn.GLU()(x),
    "unflatten": lambda F, x: P.nn.Unflatten(1, [2, -1])(x),
    "in place": lambda F, x: F.hardtanh_(x * 3) + F.leaky_relu_(x * 1, 0.5) + F.thresholded_relu_(x * 2, 0.5),
    "bare old batch norm": lambda F, x: P.nn.BatchNorm(4, param_attr=False, bias_attr=False)(x),
    "shaped bias": lambda F, x: F.conv2d(
        x.reshape([1, 2, 2, 3]), x.reshape([3, 2, 2, 1]), x[:, 0].reshape([1, 3, 1, 1])
    ),
    "0-D parameter": lambda F, x: x + P.nn.Layer().create_parameter([], is_bias=True),
    "bare batch norm": lambda F, x: P.nn.BatchNorm1D(4, weight_attr=False, bias_attr=False)(x),
}


@SCENARIOS.add(*SHARED, releases=BOTH)
def function(name):
    yield with_gradient(SHARED[name])


@SCENARIOS.add(*NEWER, releases=NEWEST)
def newer_function(name):
    yield with_gradient(NEWER[name])


@SCENARIOS.add(1, 2, "inf", releases=NEWEST)
def clipping(order):
    a, b, unused = tensor(3, -4), tensor(1, 2, 0.5), tensor(1)
    ((a * a).sum() + (b * b).sum()).backward()
    yield P.nn.utils.clip_grad_norm_([a, b, unused], 2, float(order)), a.grad, b.grad, unused.grad
    P.nn.utils.clip_grad_value_(a, 0.5)
    yield P.nn.utils.clip_grad_norm_(b, 100), a.grad, b.grad


@SCENARIOS.add(releases=BOTH)
def beam_search():
    cell, table, head = pinned(P.nn.LSTMCell(3, 4)), pinned(P.nn.Embedding(5, 3)), pinned(P.nn.Linear(4, 5))
    decoder = P.nn.BeamSearchDecoder(cell, 0, 1, 3, table, lambda x: head(x) * 4)
    start = constant(rand(2, 4)), constant(rand(2, 4, salt=1))
    ids, states, lengths = P.nn.dynamic_decode(decoder, start, 4, return_length=True)
    yield ids, lengths, states.log_probs, states.finished
    yield P.nn.dynamic_decode(decoder, start, 1, output_time_major=True)[0]


@SCENARIOS.add(releases=BOTH)
def state_dict_hooks():
    class Quiet(P.nn.Linear):
        def state_dict(self):
            return {}

    model = P.nn.Sequential(Quiet(1, 1), P.nn.BatchNorm1D(1, weight_attr=False))
    handle = model.register_state_dict_hook(lambda state: {key.upper(): each for key, each in state.items()})
    yield list(model.state_dict()), list(model.state_dict(use_hook=False))
    yield model.set_state_dict({"0.bias": rand(1), "0.weight": rand(2), "other": rand(1)}), model[0].bias
    handle.remove()
    yield list(model.state_dict())


@SCENARIOS.add(releases=BOTH)
def stacked_states():
    rnn, states = P.nn.layer.rnn, (constant(rand(4, 1, 1)), constant(rand(4, 1, 1, salt=1)))
    pairs, singles = rnn.split_states(states, True, 2), rnn.split_states(states[0])
    yield pairs, rnn.concat_states(pairs[::-1], True, 2), singles, rnn.concat_states(singles[1:])


@SCENARIOS.add(releases=BOTH)
def reordered_hooks():
    layer = P.nn.Linear(1, 1)
    layer.set_dict(stat_dict={"weight": np.float32([[1]])})
    first = layer.register_forward_post_hook(lambda layer, inputs, out: out + 1)
    layer.register_forward_post_hook(lambda layer, inputs, out: out * 3)
    layer._forward_post_hooks.move_to_end(first._hook_id)
    yield layer(constant([[2]]))


@SCENARIOS.add(releases=BOTH)
def buffers():
    layer = P.nn.Layer()
    layer.register_buffer("kept", constant([1]))
    layer.register_buffer("empty", None)
    layer.passing = constant([2])
    yield list(layer._buffers), sorted(layer._non_persistable_buffer_names_set)
    layer._buffers["added"] = layer._buffers.pop("kept") + 2
    yield layer.state_dict(), hasattr(layer, "kept"), layer.create_tensor("t").name


@SCENARIOS.add(releases=NEWEST)
def conversions():
    model = P.nn.Sequential(P.nn.Linear(1, 1), P.nn.LayerNorm(1))
    yield [str(each.numpy().dtype) for each in model.astype("float64").parameters()]
    yield [str(each.numpy().dtype) for each in model.float(P.nn.LayerNorm).parameters()]


@SCENARIOS.add(releases=BOTH)
def subclasses():
    transformer = importlib.import_module(f"{P.nn.__name__}.layer.transformer")

    class Doubled(P.nn.MultiHeadAttention):
        def _prepare_qkv(self, query, key, value, cache=None):
            q, *others = super()._prepare_qkv(query, key, value, cache)
            return (q * 2, *others)

    class Flat(P.nn.layer.conv._ConvNd):
        def forward(self, x):
            options = self._stride, self._updated_padding, self._padding_algorithm, self._dilation
            return P.nn.functional.conv._conv_nd(x, self.weight, self.bias, *options)

    class Plain(P.nn.Layer):
        def _initialize(self):
            return "its own"

    yield Plain()._initialize()
    x, attention, cell = constant(rand(1, 2, 4)), pinned(Doubled(4, 2)), pinned(P.nn.GRUCell(4, 2))
    yield attention(x), attention(x, cache=attention.gen_cache(x))[1].k.shape
    yield pinned(Flat(1, 1, 2, False, 2, 2, "same"))(x.unsqueeze(0))
    yield transformer._convert_attention_mask(ints(1, 0), "float32")
    yield [each and each.name for each in transformer._convert_param_attr_to_list(["w", False, True], 3)]
    yield [each.name for each in transformer._convert_param_attr_to_list("w", 2)]
    cell._activation = P.nn.functional.relu
    yield cell(x[0])[0], list(P.nn.layer.rnn.RNNBase("GRU", 1, 2).state_dict())
    yield {key: each.stop_gradient for key, each in P.nn.LSTMCell(1, 1, bias_ih_attr=False).state_dict().items()}
    yield list(P.nn.GRU(1, 1, bias_ih_attr=False).state_dict())


@SCENARIOS.add(releases=BOTH)
def quantization_marks():
    quant = importlib.import_module(f"{P.nn.__name__}.quant")
    stub, x = quant.QuantStub(moving_rate=0.5), constant([[1, -3]])
    yield quant.add()(x, x), quant.concat()([x, x], axis=1), stub(x), stub(x * 2), stub.state_dict()
    stub.eval()
    yield stub(x * 9), stub._scale
