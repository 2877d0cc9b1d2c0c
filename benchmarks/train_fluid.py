"""Times a training step with Adam. The same file runs on oarlock and on Paddle 1.8.5."""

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


def main():
    name = workload.chosen()
    image = layers.data("image", workload.WORKLOADS[name][1])
    label = layers.data("label", [1], dtype="int64")
    features = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20}[name](image)
    loss = layers.mean(layers.cross_entropy(layers.fc(features, 10, act="softmax"), label))
    fluid.optimizer.Adam(0.001).minimize(loss)

    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())

    def step(images, labels):
        # Without the cache, Paddle prepares the program again at every step.
        return float(exe.run(feed={"image": images, "label": labels}, fetch_list=[loss], use_program_cache=True)[0])

    workload.serve(step, name)


if __name__ == "__main__":
    main()
