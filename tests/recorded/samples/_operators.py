"""For samples of operators that no layer appends, and of layers that are composed of several."""

from recorded.harness import fluid


def bare(op_type, inputs, outputs, **attrs):
    """`outputs` is {slot: dtype}."""
    helper = fluid.layer_helper.LayerHelper(op_type)
    made = {slot: helper.create_variable_for_type_inference(dtype) for slot, dtype in outputs.items()}
    helper.append_op(type=op_type, inputs=inputs, outputs=made, attrs=attrs)
    return list(made.values())


def named(x):
    """Paddle composes some layers of other operators, and so numbers their results otherwise."""
    return fluid.layers.scale(x, name="result")
