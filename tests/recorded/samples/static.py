"""`paddle.static` and the operator types that 2.x's saved models use. 2.4 is given its weights: it draws others."""

from recorded.harness import Sample, fixed, floats, fluid, ids, ints, probabilities, rand

try:
    from oarlock import paddle
except ImportError:
    import paddle

static = getattr(paddle, "static", None)

L = fluid.layers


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
    return L.relu(bare("matmul_v2", "XY")(x, weight) + static.create_parameter([2], x.dtype, is_bias=True))


def drifting(bins):
    """Other scores at each run, each 1 or in the middle of a bin."""
    runs = L.increment(L.create_global_var([1], 0, "int64", persistable=True, name="runs"))
    moved = L.elementwise_mod(L.elementwise_mul(bins, runs), L.fill_constant([1], "int64", 7))
    return L.clip((L.cast(moved, "float32") + 0.5) / 6, 0.0, 1.0)


def area(scores, labels, **options):
    overall, recent, states = L.auc(drifting(scores), labels, num_thresholds=6, **options)
    return [overall, recent, *states]


def areas(release, scores=None, labels=None, **options):
    feeds = ids(9, 2, below=7) if scores is None else scores, ids(9, 1, below=2) if labels is None else labels
    return Sample(lambda *inputs: area(*inputs, **options), *feeds, steps=4, release=release, declared=release != "2.4")


def tagged_area(scores, labels, weight):
    pos, neg = (L.create_global_var([11], 0, "int64", persistable=True, name=name) for name in ("pos", "neg"))
    inputs = {"Predict": scores, "Label": labels, "StatPos": pos, "StatNeg": neg, "InsTagWeight": weight}
    block = fluid.default_main_program().global_block()
    outputs = {"AUC": block.create_var(name="area", dtype="float64"), "StatPosOut": pos, "StatNegOut": neg}
    block.append_op(type="auc", inputs=inputs, outputs=outputs, attrs={"num_thresholds": 4, "slide_steps": 1})
    return outputs["AUC"]


def tagged(weight, **options):
    """2.4 declares the area as an integer, and its statistics go negative after a batch of padding."""
    return sample(tagged_area, probabilities(6, 2), ids(6, 1, below=2), floats([weight]), declared=False, **options)


def branches(x):
    """Each kind of result that differs between the branches, and a number that does not."""
    same, *others = static.nn.cond(L.mean(x) < 5, lambda: (7, 2, 1.5, True, x), lambda: (7, 3, 2.5, False, x[:1]))
    return [*others, L.fill_constant([1], "int64", same)]


def second_of_array(x):
    array = paddle.tensor.create_array("float32", [x, x * 2])
    return L.scale(paddle.tensor.array_read(array, L.fill_constant([1], "int64", 1)), name="second")


def deformed(x, offset, mask):
    return [static.nn.deform_conv2d(x, offset, each, 2, 2, 2, 1, weight_attr=given()) for each in (mask, None)]


def clicks(*weight):
    feeds = rand(5, 1, low=0), ids(5, 1, below=2).astype("float32"), *weight
    return sample(lambda *inputs: static.ctr_metric_bundle(*inputs), *feeds, steps=2)


SAMPLES = {
    "auc": areas("1.8"),
    "auc over three batches": areas("1.8", slide_steps=3),
    "auc with no window": areas("1.8", ids(9, 1, below=7), slide_steps=0),
    "auc of one class": areas("1.8", labels=ids(9, 1, below=1)),
    "1.6 auc": areas("1.6", slide_steps=2),
    "2.4 auc": areas("2.4", labels=ids(9, 1, below=3) - 1, slide_steps=2),
    "auc of a real batch": tagged(2, steps=2),
    "auc of a padding batch": tagged(0, grad=False),
    "ctr_metric_bundle": clicks(),
    "ctr_metric_bundle weighted": clicks(fixed(floats([0.5]))),
    "cond of numbers": sample(branches, fixed(rand(2, 3)), steps=2),
    "instance_norm of lone values": sample(L.instance_norm, rand(2, 3), grad=False, smooth=True),
    "share_data": sample(bare("share_data", "X"), rand(2, 3), grad=False),
    "l1_norm": Sample(bare("l1_norm", "X"), rand(2, 3)),
    "squared_l2_norm": Sample(bare("squared_l2_norm", "X"), rand(2, 3)),
    "create_array with a list": sample(second_of_array, rand(2, 3), steps=2),
    "deform_conv2d": sample(deformed, rand(2, 2, 3, 3), rand(2, 8, 2, 2), rand(2, 4, 2, 2), steps=2),
    "detach": sample(lambda x: x * x.detach(), rand(2, 3), smooth=False),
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
