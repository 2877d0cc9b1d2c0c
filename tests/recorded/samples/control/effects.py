import os
import tempfile

import numpy as np

from recorded.harness import Sample, constant, floats, fluid, ragged, rand
from recorded.samples._operators import L

FOLDER = tempfile.TemporaryDirectory()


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


def append(op_type, inputs, outputs, **attrs):
    block = fluid.default_main_program().current_block()
    block.append_op(
        type=op_type, inputs=inputs, outputs=outputs, attrs=dict(attrs, file_path=os.path.join(FOLDER.name, "x"))
    )


def through_a_file(x):
    append("save", {"X": x}, {})
    whole, part = declared("whole", x), declared("part", x)
    append("load", {}, {"Out": whole})
    append("load", {}, {"Out": part}, seek=1, shape=[2, 2])
    return whole, part


def through_one_file(x, y):
    append("save_combine", {"X": [x, y]}, {"Y": declared("unused", x)}, save_as_fp16=True)
    loaded = [declared("first", x), declared("second", y)]
    append("load_combine", {}, {"Out": loaded})
    return loaded


def asserted(x):
    L.Assert(L.reduce_sum(x * x) > 0, [x])
    return L.scale(x, 2.0)


SAMPLES = {
    "save and load": Sample(through_a_file, rand(3, 2), grad=False, declared=False),
    # These fit in float16, which Paddle would round towards 0.
    "save and load combined": Sample(
        through_one_file, ragged(floats(1, -2.5, 3), [1, 2]), floats([0.25, 8]), grad=False, declared=False
    ),
    "Assert": Sample(asserted, rand(3, 2), release="2.4"),
    "Print": Sample(lambda x: L.scale(L.Print(x, summarize=1), 2.0), ragged(rand(3, 2), [1, 2])),
    "py_func": Sample(python_tanh, rand(2, 3), orders=1),
    "py_func of several": Sample(python_pair, ragged(rand(3, 2), [1, 2]), constant(rand(3, 2, salt=1)), orders=1),
}
