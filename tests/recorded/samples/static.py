"""`paddle.static` and the operator types that 2.x's saved models use. 2.4 is given its weights: it draws others."""

from recorded.harness import Sample, fixed, fluid, ints, rand

try:
    from oarlock.paddle import static
except ImportError:
    import paddle

    static = getattr(paddle, "static", None)


def given():
    return fluid.ParamAttr(initializer=fluid.initializer.Constant(0.2))


def bare(op_type, slots, outputs=("Out",), **attrs):
    def build(*inputs):
        helper = fluid.layer_helper.LayerHelper(op_type)
        results = {slot: helper.create_variable_for_type_inference(inputs[0].dtype) for slot in outputs}
        helper.append_op(type=op_type, inputs=dict(zip(slots, inputs)), outputs=results, attrs=attrs)
        return results[outputs[0]]

    return build


def sample(build, *feeds, **options):
    return Sample(build, *feeds, release="2.4", **options)


def product(x, y, grad=True, **attrs):
    """2.4 fails in the gradients of some of these, so finite differences check them."""
    return sample(bare("matmul_v2", "XY", **attrs), fixed(x), fixed(y), grad=grad, smooth=True)


def flattened(start, stop, x):
    return sample(bare("flatten_contiguous_range", "X", ("Out", "XShape"), start_axis=start, stop_axis=stop), x)


def linear(x):
    weight = static.create_parameter([4, 2], x.dtype, attr=given())
    return fluid.layers.relu(bare("matmul_v2", "XY")(x, weight) + static.create_parameter([2], x.dtype, is_bias=True))


SAMPLES = {
    "matmul_v2": product(rand(2, 3), rand(3, 4)),
    "matmul_v2 transposed": product(rand(3, 2), rand(4, 3), trans_x=True, trans_y=True),
    "matmul_v2 broadcasts": product(rand(2, 3, 2, 3), rand(3, 2, 3), grad=False, trans_y=True),
    "matmul_v2 dot": product(rand(3), rand(3, salt=1), trans_x=True, trans_y=True),
    "matmul_v2 vector by batch": product(rand(3), rand(2, 3, 2), grad=False, trans_x=True),
    "matmul_v2 batch by vector": product(rand(2, 3, 2), rand(3), grad=False, trans_x=True, trans_y=True),
    "matmul_v2 float64": product(rand(2, 3).astype("float64"), rand(3, 1).astype("float64")),
    "matmul_v2 as a linear layer": sample(linear, rand(2, 3, 4)),
    "flatten_contiguous_range": flattened(1, -2, rand(2, 3, 2, 2)),
    "flatten_contiguous_range of all": flattened(0, -1, ints([1, 2], [3, 4])),
    "static prelu": sample(lambda x: static.nn.prelu(x, "channel"), rand(2, 3, 2, 2)),
    "static prelu channels last": sample(lambda x: static.nn.prelu(x, "channel", data_format="NHWC"), rand(2, 2, 2, 3)),
}
