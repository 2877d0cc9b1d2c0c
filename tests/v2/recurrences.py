"""v2's recurrences in NumPy, one sample and one step at a time."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return x.clip(0)


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def lstm_cell(z, cell, peepholes, act=np.tanh, gate=sigmoid, state=np.tanh):
    (candidate, admit, keep, emit), peepholes = np.split(z, 4), peepholes.reshape(3, -1)
    cell = gate(admit + peepholes[0] * cell) * act(candidate) + gate(keep + peepholes[1] * cell) * cell
    return gate(emit + peepholes[2] * cell) * state(cell), cell


def gru_cell(z, hidden, weight, act=np.tanh, gate=sigmoid):
    size = len(hidden)
    for_gates, for_candidate = (each.reshape(size, -1) for each in np.split(weight.ravel(), [2 * size * size]))
    update, reset = np.split(gate(z[: 2 * size] + hidden @ for_gates), 2)
    return (1 - update) * hidden + update * act(z[2 * size :] + (reset * hidden) @ for_candidate)


def scan(step, rows, state, reverse=False):
    """The state after each row, at that row's position."""
    order, states = slice(None, None, -1 if reverse else 1), []
    for row in rows[order]:
        states.append(state := step(row, state))
    return np.array(states).reshape(len(rows), *np.shape(state))[order]


def lstm(rows, weight, bias, reverse=False, **activations):
    size, bias = len(weight), bias.ravel()

    def step(row, state):
        z = row + bias[: 4 * size] + state[0] @ weight.reshape(size, -1)
        return lstm_cell(z, state[1], bias[4 * size :], **activations)

    return scan(step, rows, np.zeros((2, size)), reverse)[:, 0]


def gru(rows, weight, bias, reverse=False, start=None, **activations):
    start = np.zeros(len(weight)) if start is None else start
    return scan(lambda row, hidden: gru_cell(row + bias.ravel(), hidden, weight, **activations), rows, start, reverse)
