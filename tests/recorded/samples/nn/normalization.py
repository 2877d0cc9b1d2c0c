from recorded.harness import (
    Sample,
    fixed,
    fluid,
    ragged,
    rand,
)
from recorded.samples._operators import (
    L,
    sample_of_2_4,
)
from recorded.samples.nn.convolution import IMAGE, LAST, on

IMAGES = rand(2, 2, 4, 5)
ROWS = rand(3, 4)
IS_REAL = not fluid.__name__.startswith("oarlock")
SUMMARIES = {"batch_size": 4, "batch_sum": 1, "batch_square": 9, "scale_w": 2, "bias": 0.5}


def spectral_norm(weight, *args):
    """Paddle's gradient is not the derivative."""
    return Sample(lambda x: L.spectral_norm(x, *args), fixed(weight), grad=False, smooth=True, tolerance=1e-4)


def synchronized(x):
    """Paddle has this operator only for GPUs. In one process it is batch_norm."""
    helper = fluid.layer_helper.LayerHelper("normalized")
    slots = {"Scale": 1.5, "Bias": 0.5, "Mean": 0, "Variance": 1}
    inputs = {slot: L.fill_constant([2], x.dtype, value) for slot, value in slots.items()}
    outputs = {slot: helper.create_variable_for_type_inference(x.dtype) for slot in ("Y", "SavedMean", "SavedVariance")}
    outputs.update(MeanOut=inputs["Mean"], VarianceOut=inputs["Variance"])
    helper.append_op(type="batch_norm" if IS_REAL else "sync_batch_norm", inputs=dict(inputs, X=x), outputs=outputs)
    return outputs["Y"]


def slots():
    x = rand(3, 4)
    x[0, 0] = x[:, 2] = 0
    return x


SAMPLES = {
    "batch_norm": on(IMAGE, L.batch_norm, act="relu"),
    "batch_norm of rows": on(rand(5, 3), L.batch_norm, momentum=0.6, epsilon=0.0009),
    "batch_norm of sequences": on(rand(2, 3, 4), L.batch_norm, moving_mean_name="mean", moving_variance_name="spread"),
    "batch_norm of volumes": on(rand(2, 2, 2, 2, 2), L.batch_norm),
    "batch_norm NHWC": on(LAST, L.batch_norm, data_layout="NHWC"),
    "batch_norm with global stats": on(IMAGE, L.batch_norm, use_global_stats=True),
    "batch_norm in testing": Sample(lambda x: L.batch_norm(x, is_test=True), IMAGE, grad=False),
    "batch_norm of one row": on(rand(1, 3), L.batch_norm, smooth=False),
    "batch_norm in place": Sample(lambda x: L.batch_norm(x * 2, in_place=True), IMAGE, grad=False),
    "batch_norm frozen": on(
        IMAGE, L.batch_norm, param_attr=fluid.ParamAttr(trainable=False), bias_attr=fluid.ParamAttr(trainable=False)
    ),
    "layer_norm": on(rand(2, 3, 4), L.layer_norm, act="tanh"),
    "layer_norm of the last axis": on(rand(2, 3, 4), L.layer_norm, begin_norm_axis=2, epsilon=0.0009),
    "layer_norm with no scale": on(rand(3, 4), L.layer_norm, scale=False),
    "layer_norm bare": on(rand(3, 4), L.layer_norm, scale=False, shift=False),
    "group_norm": Sample(lambda x: L.group_norm(x, 2, param_attr="s", bias_attr="b", act="tanh"), rand(2, 4, 2, 3)),
    "group_norm bare": Sample(lambda x: L.group_norm(x, 2, epsilon=0.1), rand(2, 4, 2, 3), grad=False, smooth=True),
    "group_norm NHWC": Sample(lambda x: L.group_norm(x, 2, 1e-5, "s", "b", "tanh", "NHWC"), rand(2, 2, 3, 4)),
    "instance_norm": on(IMAGE, L.instance_norm),
    "l2_normalize": on(rand(2, 3, 2), L.l2_normalize, 1, 0.01),
    "l2_normalize of the last axis": on(rand(2, 3), L.l2_normalize, -1),
    "lrn": on(rand(2, 6, 2, 2), L.lrn, alpha=0.5),
    "lrn NHWC": on(rand(1, 2, 2, 4), L.lrn, 3, 2.0, 0.3, 0.6, data_format="NHWC"),
    "instance_norm of lone values": sample_of_2_4(L.instance_norm, rand(2, 3), grad=False, smooth=True),
    "spectral_norm": spectral_norm(rand(3, 4)),
    "spectral_norm of filters": spectral_norm(rand(2, 3, 2, 2), 1, 3, 0.1),
    "spectral_norm with no iteration": spectral_norm(rand(2, 3, 2), 0, 0),
    "affine_channel": Sample(
        lambda *given: L.affine_channel(*given, act="tanh"), IMAGES, fixed(rand(2)), fixed(rand(2, salt=1))
    ),
    "affine_channel NHWC": Sample(
        lambda *given: L.affine_channel(*given, "NHWC"), ragged(ROWS, [1, 2]), fixed(rand(4)), fixed(rand(4, salt=1))
    ),
    "data_norm": Sample(lambda x: L.data_norm(x, "tanh", 5e-4, SUMMARIES), ROWS, smooth=False),
    "data_norm in slots": Sample(lambda x: L.data_norm(x, None, 5e-4, SUMMARIES, slot_dim=2), slots(), smooth=False),
    "data_norm scaled": Sample(
        lambda x: L.data_norm(x, param_attr=SUMMARIES, name="n", slot_dim=2, enable_scale_and_shift=True),
        slots(),
        smooth=False,
    ),
    "inplace_abn": Sample(lambda x: L.inplace_abn(x * 2, "leaky_relu", momentum=0.5, act_alpha=0.2), rand(2, 2, 1, 3)),
    "inplace_abn with elu": Sample(
        lambda x: L.inplace_abn(x * 2, "elu", data_layout="NHWC", use_global_stats=True, act_alpha=0.5),
        rand(2, 1, 2, 3),
    ),
    "sync_batch_norm": Sample(synchronized, rand(3, 2, 1, 2)),
}
