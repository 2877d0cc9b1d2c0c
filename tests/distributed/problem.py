"""A small regression on word ids, and its training by one worker on whole batches, in NumPy."""

import numpy as np

WORDS, WIDTH, BATCH, STEPS = 20, 4, 8, 6
RATE, MOMENTUM, LONGEST = 0.1, 0.9, 0.5


def first_weights(rank=0):
    """Only rank 0's may count."""
    random = np.random.RandomState(rank)
    return {name: random.uniform(-1, 1, shape).astype("float32") for name, shape in SHAPES.items()}


SHAPES = {"table": (WORDS, WIDTH), "w": (WIDTH, 1), "b": (1,)}


def batch(step, rank=0, count=1):
    random = np.random.RandomState(100 + step)
    ids, targets = random.randint(WORDS, size=(BATCH, 1)), random.uniform(-1, 1, (BATCH, 1))
    return np.split(ids.astype("int64"), count)[rank], np.split(targets.astype("float32"), count)[rank]


def trained(clip=False, scale=1):
    """Momentum on mean((tanh(table[ids]) @ w + b - targets) ** 2)."""
    weights = {name: each.astype("float64") for name, each in first_weights().items()}
    velocity = dict.fromkeys(weights, 0)
    for step in range(STEPS):
        ids, targets = batch(step)
        hidden = np.tanh(weights["table"][ids[:, 0]])
        error = scale * 2 * (hidden @ weights["w"] + weights["b"] - targets) / BATCH
        gradients = {"table": np.zeros(SHAPES["table"]), "w": hidden.T @ error, "b": error.sum(0)}
        np.add.at(gradients["table"], ids[:, 0], error @ weights["w"].T * (1 - hidden**2))
        norm = np.sqrt(sum((each**2).sum() for each in gradients.values()))
        for name, gradient in gradients.items():
            velocity[name] = MOMENTUM * velocity[name] + gradient * (min(1, LONGEST / norm) if clip else 1)
            weights[name] = weights[name] - RATE * velocity[name]
    return weights
