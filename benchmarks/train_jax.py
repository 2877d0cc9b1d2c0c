"""The networks of train_fluid.py in JAX: channels-last, and one jitted step that updates donated buffers."""

import functools

import jax
import numpy as np
import workload
from jax import lax
from jax import numpy as jnp

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_cpu_enable_async_dispatch", False)  # every step waits for its loss anyway
BETAS, EPSILON = (0.9, 0.999), 1e-8


class Layers:
    """Hands out the weights and the running statistics in order. Given none, it makes them."""

    def __init__(self, weights=None, statistics=None, key=None):
        self.weights, self.statistics, self.key = [], [], key
        self._weights, self._statistics = iter(weights or ()), iter(statistics or ())
        self._random = np.random.RandomState(0)

    def weight(self, *shape, fill=None):
        value = next(self._weights, None)
        if value is None:
            bound = (6 / (np.prod(shape[:-1]) + shape[-1])) ** 0.5
            drawn = self._random.uniform(-bound, bound, shape) if fill is None else np.full(shape, fill)
            value = drawn.astype("float32")
        self.weights.append(value)
        return value

    def linear(self, x, width, bias=True):
        # XLA's products are quickest on matrices.
        y = (x.reshape(-1, x.shape[-1]) @ self.weight(x.shape[-1], width)).reshape(*x.shape[:-1], width)
        return y + self.weight(width, fill=0) if bias else y

    def embed(self, ids, *shape):
        return jnp.asarray(self.weight(*shape)).at[ids].get(mode="promise_in_bounds")

    def conv(self, x, filters, size, stride=1, padding=0):
        kernel, order = self.weight(size, size, x.shape[-1], filters), ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, (stride, stride), [(padding, padding)] * 2, dimension_numbers=order)

    def normalize(self, x, axes):
        mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
        scale, shift = self.weight(x.shape[-1], fill=1), self.weight(x.shape[-1], fill=0)
        return (x - mean) * lax.rsqrt(variance + 1e-5) * scale + shift, mean, variance

    def layer_norm(self, x):
        return self.normalize(x, -1)[0]

    def conv_norm(self, x, filters, size, stride):
        y, *moments = self.normalize(self.conv(x, filters, size, stride, size // 2), (0, 1, 2))
        self.statistics += [0.9 * next(self._statistics, 0) + 0.1 * moment for moment in moments]
        return y

    def dropout(self, x):
        self.key, key = jax.random.split(self.key)
        return jnp.where(jax.random.bernoulli(key, 1 - workload.DROPOUT, x.shape), x / (1 - workload.DROPOUT), 0)


def mlp(layers, x):
    return layers.linear(jnp.tanh(layers.linear(jnp.tanh(layers.linear(x, 200)), 200)), 10)


def lenet(layers, x):
    x = x.transpose(0, 2, 3, 1)
    for filters in (20, 50):
        x = layers.conv(x, filters, 5)
        half = x.shape[1] // 2  # a reshape has a far quicker gradient than reduce_window
        x = jax.nn.relu(x.reshape(len(x), half, 2, half, 2, filters).max((2, 4)) + layers.weight(filters, fill=0))
    return layers.linear(x.reshape(len(x), -1), 10)


def resnet20(layers, x):
    x = jax.nn.relu(layers.conv_norm(x.transpose(0, 2, 3, 1), 16, 3, 1))
    for filters in [16] * 3 + [32] * 3 + [64] * 3:
        stride = filters // x.shape[-1]
        branch = layers.conv_norm(jax.nn.relu(layers.conv_norm(x, filters, 3, stride)), filters, 3, 1)
        x = jax.nn.relu(branch + (x if stride == 1 else layers.conv_norm(x, filters, 1, stride)))
    return layers.linear(x.mean((1, 2)), 10)


def padded(sentences):
    """Time first, and always to the same length, so that the step is compiled once."""
    return np.stack([np.pad(words, (0, workload.LONGEST - len(words)), constant_values=-1) for words in sentences], 1)


def lstm(layers, words):
    width = workload.WIDTH
    projected = layers.linear(layers.embed(jnp.maximum(words, 0), workload.VOCABULARY, width), 4 * width)
    recurrent, bias = layers.weight(width, 4 * width), layers.weight(4 * width, fill=0)

    def advance(state, gates):
        candidate, *gates = jnp.split(gates + state[0] @ recurrent, 4, axis=1)
        admit, keep, emit = map(jax.nn.sigmoid, gates)
        cell = keep * state[1] + admit * jnp.tanh(candidate)
        hidden = emit * jnp.tanh(cell)
        return (hidden, cell), hidden

    start = jnp.zeros((words.shape[1], width))
    hidden = lax.scan(advance, (start, start), projected + bias)[1]
    return layers.linear(jnp.where(words[..., None] < 0, -jnp.inf, hidden).max(0), 10)


def transformer(layers, inputs):
    (words, bias), width = inputs, workload.WIDTH
    x = layers.embed(words, workload.VOCABULARY, width) * width**0.5
    x = layers.dropout(x + layers.weight(workload.TOKENS, width))
    for _ in range(workload.LAYERS):
        projected = layers.linear(layers.layer_norm(x), 3 * width, bias=False)
        query, key, value = projected.reshape(*words.shape, 3, workload.HEADS, -1).transpose(2, 0, 3, 1, 4)
        chances = jax.nn.softmax(query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5 + bias)
        mixed = (layers.dropout(chances) @ value).swapaxes(1, 2).reshape(x.shape)
        x = x + layers.dropout(layers.linear(mixed, width, bias=False))
        inner = jax.nn.relu(layers.linear(layers.layer_norm(x), workload.INNER))
        x = x + layers.dropout(layers.linear(layers.dropout(inner), width))
    return layers.linear(layers.layer_norm(x).mean(1), 10)


def clicks(layers, inputs):
    ids, features = inputs
    x = jnp.concatenate([layers.embed(ids, *workload.TABLE).reshape(len(ids), -1), features], 1)
    for width in workload.HIDDEN:
        x = jax.nn.relu(layers.linear(x, width))
    return layers.linear(x, 2)


def tiny(layers, x):
    return layers.linear(x, 1)


def loss_of(network, weights, statistics, key, inputs, labels):
    layers = Layers(weights, statistics, key)
    scores = network(layers, inputs)
    if network is tiny:
        return jnp.square(scores - labels).mean(), layers.statistics
    return -jnp.take_along_axis(jax.nn.log_softmax(scores), labels, 1).mean(), layers.statistics


def sgd_step(network, weights, inputs, labels):
    (loss, _), gradients = jax.value_and_grad(loss_of, 1, has_aux=True)(network, weights, [], None, inputs, labels)
    return [weight - workload.RATE * gradient for weight, gradient in zip(weights, gradients)], loss


def adam_step(network, state, inputs, labels):
    weights, means, squares, statistics, count = state
    count, key = count + 1, jax.random.fold_in(jax.random.key(0), count)
    differentiate = jax.value_and_grad(loss_of, 1, has_aux=True)
    (loss, statistics), gradients = differentiate(network, weights, statistics, key, inputs, labels)
    rate = workload.RATE * jnp.sqrt(1 - BETAS[1] ** count) / (1 - BETAS[0] ** count)
    means = [BETAS[0] * old + (1 - BETAS[0]) * new for old, new in zip(means, gradients)]
    squares = [BETAS[1] * old + (1 - BETAS[1]) * new * new for old, new in zip(squares, gradients)]
    weights = [old - rate * mean / (jnp.sqrt(square) + EPSILON) for old, mean, square in zip(weights, means, squares)]
    return (weights, means, squares, statistics, count), loss


def zeros_like(arrays):
    return [np.zeros(each.shape, "float32") for each in arrays]


def main():
    name = workload.chosen()
    network = {each.__name__: each for each in (mlp, lenet, resnet20, lstm, transformer, clicks, tiny)}[name]

    def collate(inputs):
        """JAX's integers have 32 bits."""
        inputs = padded(inputs) if network is lstm else inputs
        return jax.tree.map(lambda each: each.astype("int32") if each.dtype == "int64" else each, inputs)

    layers, sample = Layers(key=jax.random.key(0)), collate(workload.draw(np.random, name)[0])
    jax.eval_shape(functools.partial(network, layers), sample)
    weights = layers.weights
    adam_state = weights, zeros_like(weights), zeros_like(weights), zeros_like(layers.statistics), np.int32(0)
    update, state = (sgd_step, weights) if network is tiny else (adam_step, adam_state)
    update, state = jax.jit(functools.partial(update, network), donate_argnums=0), jax.tree.map(jnp.array, state)

    def step(inputs, labels):
        nonlocal state
        state, loss = update(state, inputs, labels)
        return np.asarray(loss).item()

    workload.serve(step, name, collate, sum(each.size for each in weights))


if __name__ == "__main__":
    main()
