"""Times a training step of a hand-written LSTM language model, eagerly and through `oarlock.compile`, in turn.

python benchmarks/capture.py
"""

import argparse
import copy
import statistics
import time

import numpy as np

import oarlock
from oarlock.paddle import fluid

layers, dygraph = fluid.layers, fluid.dygraph
BATCH, STEPS, DEPTH = 20, 20, 2
# name: (vocabulary, width). The second is the small model of the Penn Treebank papers.
MODELS = {"characters": (100, 128), "words": (10000, 200)}


class LanguageModel(dygraph.Layer):
    def __init__(self, vocabulary, width):
        super().__init__()
        self.width = width
        self.embedding = dygraph.Embedding([vocabulary, width])
        self.weights = dygraph.ParameterList([self.create_parameter([2 * width, 4 * width]) for _ in range(DEPTH)])
        self.biases = dygraph.ParameterList([self.create_parameter([4 * width], is_bias=True) for _ in range(DEPTH)])
        self.head = dygraph.Linear(width, vocabulary)

    def forward(self, tokens, labels, hidden, cell):
        hidden, cell, inputs, outputs = list(hidden), list(cell), self.embedding(tokens), []
        for step in range(STEPS):
            x = layers.reshape(layers.slice(inputs, [1], [step], [step + 1]), [-1, self.width])
            for level in range(DEPTH):
                gates = layers.matmul(layers.concat([x, hidden[level]], 1), self.weights[level])
                i, j, f, o = layers.split(layers.elementwise_add(gates, self.biases[level]), 4, -1)
                cell[level] = cell[level] * layers.sigmoid(f) + layers.sigmoid(i) * layers.tanh(j)
                x = hidden[level] = layers.tanh(cell[level]) * layers.sigmoid(o)
            outputs.append(x)
        logits = self.head(layers.reshape(layers.stack(outputs, 1), [-1, self.width]))
        return layers.mean(layers.softmax_with_cross_entropy(logits, labels)), hidden, cell


def trainer(model, vocabulary, width):
    optimizer, random = fluid.optimizer.SGD(0.1, parameter_list=model.parameters()), np.random.RandomState(0)
    states = [[layers.zeros([BATCH, width], "float32") for _ in range(DEPTH)] for _ in range(2)]

    def step():
        text = random.randint(vocabulary, size=(BATCH, STEPS + 1))
        start = time.perf_counter()
        tokens, labels = dygraph.to_variable(text[:, :-1]), dygraph.to_variable(text[:, 1:].reshape(-1, 1))
        loss, *last = model(tokens, labels, *states)
        states[:] = [[each.detach() for each in group] for group in last]
        loss.backward()
        optimizer.minimize(loss)
        model.clear_gradients()
        return time.perf_counter() - start, float(loss)

    return step


def compare(name, backend, rounds):
    model = LanguageModel(*MODELS[name])
    captured = oarlock.compile(copy.deepcopy(model), backend=backend, fullgraph=True)
    eager, compiled = (trainer(each, *MODELS[name]) for each in (model, captured))
    (first, _), (second, _), _, _ = compiled(), compiled(), eager(), eager()
    times = {eager: [], compiled: []}
    for _ in range(rounds):
        losses = []
        for step, found in times.items():
            seconds, loss = zip(*(step() for _ in range(5)))
            found.append(statistics.median(seconds))
            losses.append(loss)
        np.testing.assert_allclose(*losses, rtol=1e-3)
    ratios = sorted(theirs / own for theirs, own in zip(*times.values()))
    low, high = ratios[len(ratios) // 4], ratios[-1 - len(ratios) // 4]
    print(
        f"{name:10} {statistics.median(times[eager]) * 1e3:9.2f} {statistics.median(times[compiled]) * 1e3:12.2f}"
        f" {statistics.median(ratios):6.2f} ({low:4.2f} to {high:4.2f}) {first:13.2f} {second:14.2f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backend", default="default")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    print("model      eager, ms compiled, ms  ratio (IQR)          first step, s second step, s")
    with dygraph.guard(fluid.CPUPlace()):
        for name in MODELS:
            compare(name, args.backend, args.rounds)


if __name__ == "__main__":
    main()
