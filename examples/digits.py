"""An ordinary fluid script: trains a small convolutional network on scikit-learn's 8x8 digits.

oarlock run examples/digits.py
"""

import argparse
import random

import numpy as np
import paddle
import paddle.fluid as fluid
from sklearn.datasets import load_digits


def network(image):
    features = fluid.layers.conv2d(image, num_filters=32, filter_size=3, padding=1)
    features = fluid.layers.batch_norm(features, act="relu")
    features = fluid.nets.simple_img_conv_pool(features, 32, filter_size=3, pool_size=2, pool_stride=2, act="relu")
    return fluid.layers.fc(features, size=10, act="softmax")


def main():
    parser = argparse.ArgumentParser(description="Trains a network on handwritten digits.")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()

    random.seed(1)
    fluid.default_startup_program().random_seed = 1
    digits = load_digits()
    samples = list(zip(digits.images / 16, digits.target))
    random.shuffle(samples)
    training, held_out = samples[360:], samples[:360]

    image = fluid.layers.data("image", shape=[1, 8, 8], dtype="float32")
    label = fluid.layers.data("label", shape=[1], dtype="int64")
    prediction = network(image)
    loss = fluid.layers.mean(fluid.layers.cross_entropy(prediction, label))
    accuracy = fluid.layers.accuracy(prediction, label)
    test_program = fluid.default_main_program().clone(for_test=True)
    fluid.optimizer.Adam(fluid.layers.exponential_decay(0.004, decay_steps=45, decay_rate=0.8)).minimize(loss)

    place = fluid.CPUPlace()
    exe = fluid.Executor(place)
    exe.run(fluid.default_startup_program())
    feeder = fluid.DataFeeder([image, label], place)
    batches = paddle.batch(paddle.reader.shuffle(lambda: training, buf_size=len(training)), batch_size=32)

    for epoch in range(args.epochs):
        losses = [exe.run(feed=feeder.feed(batch), fetch_list=[loss])[0] for batch in batches()]
        print(f"epoch {epoch + 1:2}/{args.epochs}  loss {np.mean(losses):.4f}", flush=True)
    (score,) = exe.run(test_program, feed=feeder.feed(held_out), fetch_list=[accuracy])
    print(f"accuracy on {len(held_out)} held-out digits: {float(score):.1%}")


if __name__ == "__main__":
    main()
