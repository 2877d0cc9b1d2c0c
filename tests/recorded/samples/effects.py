import numpy as np

from recorded.harness import Sample, constant, fluid, ragged, rand

L = fluid.layers


def declared(name, like):
    block = fluid.default_main_program().current_block()
    return block.create_var(name=name, shape=like.shape, dtype=like.dtype)


def python_tanh(x):
    def slope(y, d_y):
        return np.array(d_y) * (1 - np.square(y))

    return L.py_func(lambda x: np.tanh(x), x, declared("y", x), slope, [x])


def python_pair(x, y):
    def forward(x, y):
        return np.array(x) * np.array(y), x

    def backward(x, y, product, same, d_product, d_same):
        return np.array(d_product) * np.array(y) + np.array(d_same), None

    return L.py_func(forward, [x, y], [declared("product", x), declared("same", x)], backward)


SAMPLES = {
    "Print": Sample(lambda x: L.scale(L.Print(x, summarize=1), 2.0), ragged(rand(3, 2), [1, 2])),
    "py_func": Sample(python_tanh, rand(2, 3), orders=1),
    "py_func of several": Sample(python_pair, ragged(rand(3, 2), [1, 2]), constant(rand(3, 2, salt=1)), orders=1),
}
