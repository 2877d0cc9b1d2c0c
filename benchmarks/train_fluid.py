"""Times a training step with Adam. The same file runs on oarlock and on Paddle 1.8.5."""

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


def ragged(sentences):
    return fluid.create_lod_tensor(np.concatenate(sentences)[:, None], [list(map(len, sentences))], fluid.CPUPlace())


def training_step(network, shape):
    """Builds a classifier of images of this shape, or of sentences if it is None."""
    x = layers.data("x", shape) if shape else layers.data("x", [1], dtype="int64", lod_level=1)
    label = layers.data("label", [1], dtype="int64")
    loss = layers.mean(layers.cross_entropy(layers.fc(network(x), 10, act="softmax"), label))
    fluid.optimizer.Adam(0.001).minimize(loss)

    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())

    # Without the cache, Paddle prepares the program again at every step. With it, a loop fails on a new LoD.
    cached = network is not loop

    def step(inputs, labels):
        return float(exe.run(feed={"x": inputs, "label": labels}, fetch_list=[loss], use_program_cache=cached)[0])

    return step


def main():
    name = workload.chosen()
    network = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20, "lstm": lstm, "loop": loop}[name]
    shape = workload.WORKLOADS[name][1]
    workload.serve(training_step(network, shape), name, np.asarray if shape else ragged)


if __name__ == "__main__":
    main()
