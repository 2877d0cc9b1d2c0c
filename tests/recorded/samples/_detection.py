"""What the samples of detection share."""

import numpy as np

from recorded.harness import Feed, Sample, fluid, rand


def boxes(*shape, side=1.0, salt=0):
    """Inside a square, and large enough that many overlap."""
    starts = rand(*shape, 2, low=0, high=0.5, salt=salt)
    return side * np.concatenate([starts, starts + rand(*shape, 2, low=0.2, high=0.5, salt=salt)], -1)


def scores(*shape, salt=0):
    return rand(*shape, low=0, salt=salt)


def given(array, *lengths):
    return Feed(array, constant=True, lengths=list(lengths) or None)


def column(*values, dtype="int32"):
    return np.array(values, dtype).reshape(-1, 1)


def forward(layer, *feeds, release="1.8", declared=True, **options):
    return Sample(lambda *inputs: layer(*inputs, **options), *feeds, grad=False, release=release, declared=declared)


def bare(op_type, inputs, outputs):
    """A layer from the names of the slots. An output that ends in `#` holds integers."""

    def layer(*variables, **attrs):
        helper, slots = fluid.layer_helper.LayerHelper(op_type), {}
        for slot, variable in zip(inputs.split(), variables):
            slots.setdefault(slot, []).append(variable)
        made = {
            slot.rstrip("#"): helper.create_variable_for_type_inference("int32" if "#" in slot else variables[0].dtype)
            for slot in outputs.split()
        }
        helper.append_op(type=op_type, inputs=slots, outputs=made, attrs=attrs)
        return list(made.values())

    return layer
