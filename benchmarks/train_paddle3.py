"""The networks of train_fluid.py in Paddle 3.3: dynamic, or with STATIC set as a program for its executor."""

import os

import numpy as np
import paddle
import workload
from paddle import nn
from paddle.nn import functional


def stack(widths, activation):
    """Dense layers, with the activation between them."""
    layers = [each for pair in zip(widths, widths[1:]) for each in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def lenet():
    stages = [nn.Sequential(nn.Conv2D(*channels, 5), nn.MaxPool2D(2), nn.ReLU()) for channels in ((1, 20), (20, 50))]
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(800, 10))


def conv_norm(channels, filters, size, stride):
    convolution = nn.Conv2D(channels, filters, size, stride, size // 2, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(filters))


class Residual(nn.Layer):
    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.branch = nn.Sequential(conv_norm(before, after, 3, stride), nn.ReLU(), conv_norm(after, after, 3, 1))
        self.shortcut = conv_norm(before, after, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return functional.relu(self.branch(x) + self.shortcut(x))


def resnet(stem, widths, classes):
    head = nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(widths[-1], classes)
    return nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)


def padded(sentences):
    words = np.full((max(map(len, sentences)), len(sentences)), -1, "int64")
    for column, sentence in zip(words.T, sentences):
        column[: len(sentence)] = sentence
    return words.clip(0), (words < 0)[..., None] * np.float32(-1e9)


class Lstm(nn.Layer):
    def __init__(self, width=workload.WIDTH):
        super().__init__()
        self.table, self.lstm = nn.Embedding(workload.VOCABULARY, width), nn.LSTM(width, width, time_major=True)
        self.top = nn.Linear(width, 10)

    def forward(self, words, mask):
        hidden = self.lstm(self.table(words))[0]
        peaks = (hidden + mask).argmax(0, keepdim=True)  # the gradient of `max` takes longer than all the rest
        return self.top(paddle.take_along_axis(hidden, peaks, 0, broadcast=False).squeeze(0))


class Transformer(nn.Layer):
    def __init__(self, width=workload.WIDTH):
        super().__init__()
        sizes = width, workload.HEADS, workload.INNER, workload.DROPOUT
        self.words = nn.Embedding(workload.VOCABULARY, width)
        self.positions = self.create_parameter([workload.TOKENS, width])
        self.encoders = nn.LayerList(
            nn.TransformerEncoderLayer(*sizes, normalize_before=True, bias_attr=[False, None])
            for _ in range(workload.LAYERS)
        )
        self.last_norm, self.top = nn.LayerNorm(width), nn.Linear(width, 10)

    def forward(self, words, bias):
        x = functional.dropout(self.words(words) * workload.WIDTH**0.5 + self.positions, workload.DROPOUT)
        for encoder in self.encoders:
            x = encoder(x, bias)
        return self.top(self.last_norm(x).mean(1))


class Clicks(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(*workload.TABLE)
        self.top = stack([workload.SLOTS * workload.TABLE[1] + workload.FEATURES, *workload.HIDDEN, 2], nn.ReLU)

    def forward(self, ids, features):
        return self.top(paddle.concat([self.table(ids).flatten(1), features], 1))


NETWORKS = {
    "mlp": lambda: stack([784, 200, 200, 10], nn.Tanh),
    "lenet": lenet,
    "resnet20": lambda: resnet([conv_norm(3, 16, 3, 1), nn.ReLU()], [16] * 4 + [32] * 3 + [64] * 3, 10),
    "lstm": Lstm,
    "transformer": Transformer,
    "clicks": Clicks,
    "tiny": lambda: nn.Linear(*workload.WORKLOADS["tiny"][1], 1),
}


def dynamic_step(loss_of, optimizer):
    def step(inputs, labels):
        loss = loss_of(*(paddle.Tensor(each, paddle.CPUPlace(), zero_copy=True) for each in (labels, *inputs)))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad(set_to_zero=False)
        return loss.item()

    return step


def static_step(loss_of, optimizer, sample, ragged):
    """`sample` has the labels and then the inputs, whose first size varies if they are ragged."""
    names = [f"input{at}" for at in range(len(sample))]
    shapes = [[-1, *each.shape[1:]] if ragged and at else each.shape for at, each in enumerate(sample)]
    loss = loss_of(*map(paddle.static.data, names, shapes, [each.dtype.name for each in sample]))
    optimizer.minimize(loss)
    exe = paddle.static.Executor(paddle.CPUPlace())
    exe.run(paddle.static.default_startup_program())
    return lambda inputs, labels: exe.run(feed=dict(zip(names, (labels, *inputs))), fetch_list=[loss])[0].item()


def main():
    name, static = workload.chosen(), "STATIC" in os.environ
    paddle.base.core.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", 1)))
    if static:
        paddle.enable_static()
    model = NETWORKS[name]()
    rule, cost = paddle.optimizer.Adam, functional.cross_entropy
    if name == "tiny":
        rule, cost = paddle.optimizer.SGD, functional.mse_loss
    optimizer = rule(workload.RATE, parameters=model.parameters())

    def collate(inputs):
        return padded(inputs) if name == "lstm" else inputs if isinstance(inputs, tuple) else (inputs,)

    def loss_of(labels, *inputs):
        return cost(model(*inputs), labels)

    if static:
        inputs, labels = workload.draw(np.random, name)
        step = static_step(loss_of, optimizer, (labels, *collate(inputs)), ragged=name == "lstm")
    else:
        step = dynamic_step(loss_of, optimizer)
    weights = sum(int(np.prod(each.shape)) for each in model.parameters() if not each.stop_gradient)
    workload.serve(step, name, collate, weights)


if __name__ == "__main__":
    main()
