"""The networks of train_fluid.py in dygraph mode. The same file runs on oarlock and on Paddle 1.8.5."""

import paddle.fluid as fluid
import workload
from paddle.fluid.dygraph import BatchNorm, Conv2D, Layer, Linear, Pool2D, Sequential, to_variable
from train_fluid import count_weights

layers = fluid.layers


class Flatten(Layer):
    def forward(self, x):
        return layers.reshape(x, [0, -1])


def mlp():
    return Sequential(Linear(784, 200, act="tanh"), Linear(200, 200, act="tanh"), Linear(200, 10))


def lenet():
    stages = [(Conv2D(*channels, 5, act="relu"), Pool2D(2, pool_stride=2)) for channels in ((1, 20), (20, 50))]
    return Sequential(*stages[0], *stages[1], Flatten(), Linear(800, 10))


def conv_norm(channels, filters, size, stride, act=None):
    return Sequential(Conv2D(channels, filters, size, stride, size // 2, bias_attr=False), BatchNorm(filters, act))


class Residual(Layer):
    def __init__(self, channels, filters, stride):
        super().__init__()
        self.first, self.second = conv_norm(channels, filters, 3, stride, "relu"), conv_norm(filters, filters, 3, 1)
        self.shortcut = None if stride == 1 else conv_norm(channels, filters, 1, stride)

    def forward(self, x):
        shortcut = x if self.shortcut is None else self.shortcut(x)
        return layers.elementwise_add(self.second(self.first(x)), shortcut, act="relu")


def resnet20():
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = [Residual(before, after, after // before) for before, after in zip(widths, widths[1:])]
    head = Pool2D(pool_type="avg", global_pooling=True), Flatten(), Linear(64, 10)
    return Sequential(conv_norm(3, 16, 3, 1, "relu"), *blocks, *head)


def training_step(model):
    optimizer = fluid.optimizer.Adam(workload.RATE, parameter_list=model.parameters())

    def step(inputs, labels):
        loss = layers.mean(layers.softmax_with_cross_entropy(model(to_variable(inputs)), to_variable(labels)))
        loss.backward()
        optimizer.minimize(loss)
        model.clear_gradients()
        return loss.numpy().item()

    return step


def main():
    name = workload.chosen()
    with fluid.dygraph.guard(fluid.CPUPlace()):
        model = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20}[name]()
        workload.serve(training_step(model), name, weights=count_weights(model.parameters()))


if __name__ == "__main__":
    main()
