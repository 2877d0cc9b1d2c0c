"""A fluid CNN with batch norm, dropout and a decaying rate, on Zalando's Fashion-MNIST.

apt-get install dataset-fashion-mnist
oarlock run examples/fashion_mnist.py
"""

import argparse
import gzip
import os
import time

import numpy as np
import paddle
import paddle.fluid as fluid


def reader(folder, split):
    def load(kind, header):
        with gzip.open(os.path.join(folder, f"{split}-{kind}-ubyte.gz")) as file:
            return np.frombuffer(file.read(), np.uint8, offset=header)

    images, labels = load("images-idx3", 16).reshape(-1, 784), load("labels-idx1", 8)
    return lambda: ((image / 127.5 - 1, label) for image, label in zip(images, labels))


def network(x):
    for filters in (32, 64):
        x = fluid.layers.conv2d(x, filters, filter_size=3, padding=1, bias_attr=False)
        x = fluid.layers.batch_norm(x, act="relu")
        x = fluid.layers.pool2d(x, pool_size=2, pool_stride=2)
    x = fluid.layers.dropout(fluid.layers.fc(x, 128, act="relu"), dropout_prob=0.3)
    return fluid.layers.fc(x, 10, act="softmax")


def main():
    parser = argparse.ArgumentParser(description="Trains a network on Fashion-MNIST.")
    parser.add_argument("--data", default="/usr/share/datasets/fashion-mnist", help="the folder of the four .gz files")
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()

    image = fluid.layers.data("image", [1, 28, 28])
    label = fluid.layers.data("label", [1], dtype="int64")
    prediction = network(image)
    loss = fluid.layers.mean(fluid.layers.cross_entropy(prediction, label))
    accuracy = fluid.layers.accuracy(prediction, label)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adam(fluid.layers.exponential_decay(0.001, decay_steps=1000, decay_rate=0.5)).minimize(loss)

    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    feeder = fluid.DataFeeder([image, label], fluid.CPUPlace())
    training = paddle.batch(paddle.reader.shuffle(reader(args.data, "train"), buf_size=5000), batch_size=64)
    testing = paddle.batch(reader(args.data, "t10k"), batch_size=100)

    start = time.time()
    for epoch in range(1, args.epochs + 1):
        for step, batch in enumerate(training()):
            (cost,) = exe.run(feed=feeder.feed(batch), fetch_list=[loss])
            if step % 200 == 0:
                print(f"epoch {epoch} step {step:3}  loss {float(cost):.4f}", flush=True)
        scores = [exe.run(test_program, feed=feeder.feed(batch), fetch_list=[accuracy])[0] for batch in testing()]
        print(f"epoch {epoch}: test accuracy {np.mean(scores):.2%} after {time.time() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
