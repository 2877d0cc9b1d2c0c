"""Times a training step. The same file runs on oarlock and on Paddle 1.8.5."""

import os

import numpy as np
import paddle.fluid as fluid
import workload

layers = fluid.layers


def mlp(x):
    return layers.fc(layers.fc(x, 200, act="tanh"), 200, act="tanh")


def lenet(x):
    for filters in (20, 50):
        x = fluid.nets.simple_img_conv_pool(x, filters, filter_size=5, pool_size=2, pool_stride=2, act="relu")
    return x


def conv_norm(x, filters, size, stride, act=None):
    return layers.batch_norm(layers.conv2d(x, filters, size, stride, size // 2, bias_attr=False), act=act)


def residual_block(x, filters, stride):
    branch = conv_norm(conv_norm(x, filters, 3, stride, "relu"), filters, 3, 1)
    return layers.elementwise_add(branch, x if stride == 1 else conv_norm(x, filters, 1, stride), act="relu")


def resnet20(x):
    x = conv_norm(x, 16, 3, 1, "relu")
    for filters, stride in [(16, 1)] * 3 + [(32, 2), (32, 1), (32, 1), (64, 2), (64, 1), (64, 1)]:
        x = residual_block(x, filters, stride)
    return layers.pool2d(x, pool_type="avg", global_pooling=True)


def lstm(words):
    embedded = layers.embedding(words, [workload.VOCABULARY, workload.WIDTH])
    peepholes = "PEEPHOLES" in os.environ  # v2's LSTM always has them, and PyTorch's never
    hidden, _ = layers.dynamic_lstm(
        layers.fc(embedded, 4 * workload.WIDTH), 4 * workload.WIDTH, use_peepholes=peepholes
    )
    return layers.sequence_pool(hidden, "max")


def loop(words):
    embedded, rnn = layers.embedding(words, [workload.VOCABULARY, workload.WIDTH]), layers.DynamicRNN()
    with rnn.block():
        word, before = rnn.step_input(embedded), rnn.memory(shape=[workload.WIDTH])
        hidden = layers.fc([word, before], workload.WIDTH, act="tanh")
        rnn.update_memory(before, hidden)
        rnn.output(hidden)
    return layers.sequence_pool(rnn(), "max")


def dropout(x):
    return layers.dropout(x, workload.DROPOUT, dropout_implementation="upscale_in_train")


def attention(x, bias):
    depth = workload.WIDTH // workload.HEADS

    def heads():
        projected = layers.fc(x, workload.WIDTH, num_flatten_dims=2, bias_attr=False)
        return layers.transpose(layers.reshape(projected, [0, 0, workload.HEADS, depth]), [0, 2, 1, 3])

    query, key, value = heads(), heads(), heads()
    scores = layers.matmul(query, key, transpose_y=True, alpha=depth**-0.5) + bias
    mixed = layers.transpose(layers.matmul(dropout(layers.softmax(scores)), value), [0, 2, 1, 3])
    return layers.fc(layers.reshape(mixed, [0, 0, workload.WIDTH]), workload.WIDTH, num_flatten_dims=2, bias_attr=False)


def transformer(words, positions, bias):
    x = layers.scale(layers.embedding(words, [workload.VOCABULARY, workload.WIDTH]), workload.WIDTH**0.5)
    x = dropout(x + layers.embedding(positions, [workload.TOKENS, workload.WIDTH]))
    for _ in range(workload.LAYERS):
        x = x + dropout(attention(layers.layer_norm(x, begin_norm_axis=2), bias))
        inner = layers.fc(layers.layer_norm(x, begin_norm_axis=2), workload.INNER, num_flatten_dims=2, act="relu")
        x = x + dropout(layers.fc(dropout(inner), workload.WIDTH, num_flatten_dims=2))
    return layers.reduce_mean(layers.layer_norm(x, begin_norm_axis=2), dim=1)


def clicks(slots, features):
    embedded = [layers.embedding(ids, workload.TABLE, is_sparse=True, param_attr="table") for ids in slots]
    x = layers.concat([*embedded, features], axis=1)
    for width in workload.HIDDEN:
        x = layers.fc(x, width, act="relu")
    return x


def ragged(sentences):
    return fluid.create_lod_tensor(np.concatenate(sentences)[:, None], [list(map(len, sentences))], fluid.CPUPlace())


def classify(hidden, classes=10):
    label = layers.data("label", [1], dtype="int64")
    loss = layers.mean(layers.cross_entropy(layers.fc(hidden, classes, act="softmax"), label))
    fluid.optimizer.Adam(workload.RATE).minimize(loss)
    return loss


def build_transformer():
    def feed(inputs):
        words, bias = inputs
        positions = np.indices(words.shape, "int64")[1]
        bias = np.tile(bias, (1, workload.HEADS, workload.TOKENS, 1))
        return {"words": words[..., None], "positions": positions[..., None], "bias": bias}

    words, positions = (layers.data(name, [workload.TOKENS, 1], dtype="int64") for name in ("words", "positions"))
    bias = layers.data("bias", [workload.HEADS, workload.TOKENS, workload.TOKENS])
    return classify(transformer(words, positions, bias)), feed


def build_clicks():
    def feed(inputs):
        ids, features = inputs
        return {"features": features, **{slot.name: ids[:, [at]] for at, slot in enumerate(slots)}}

    slots = [layers.data(f"slot{at}", [1], dtype="int64") for at in range(workload.SLOTS)]
    return classify(clicks(slots, layers.data("features", [workload.FEATURES])), 2), feed


def build_tiny():
    guess = layers.fc(layers.data("x", workload.WORKLOADS["tiny"][1]), 1)
    loss = layers.mean(layers.square_error_cost(guess, layers.data("label", [1])))
    fluid.optimizer.SGD(workload.RATE).minimize(loss)
    return loss, lambda x: {"x": x}


def build_classifier(network, shape):
    """Of images of this shape, or of sentences if it is None."""
    if shape:
        return classify(network(layers.data("x", shape))), lambda images: {"x": images}
    words = layers.data("x", [1], dtype="int64", lod_level=1)
    return classify(network(words)), lambda sentences: {"x": ragged(sentences)}


def build(name):
    """Adds the workload to the default program. Returns its loss, and a function that makes a feed of its inputs."""
    builders = {"transformer": build_transformer, "clicks": build_clicks, "tiny": build_tiny}
    networks = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20, "lstm": lstm, "loop": loop}
    return builders[name]() if name in builders else build_classifier(networks[name], workload.WORKLOADS[name][1])


def training_step(loss, cached):
    """Without the cache, Paddle prepares the program again at every step. With it, a loop fails on a new LoD."""
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())

    def step(feed, labels):
        return exe.run(feed={**feed, "label": labels}, fetch_list=[loss], use_program_cache=cached)[0].item()

    return step


def count_weights(parameters):
    return sum(int(np.prod(each.shape)) for each in parameters if each.trainable)


def main():
    name = workload.chosen()
    loss, feed = build(name)
    weights = count_weights(fluid.default_main_program().global_block().all_parameters())
    workload.serve(training_step(loss, cached=name != "loop"), name, feed, weights)


if __name__ == "__main__":
    main()
