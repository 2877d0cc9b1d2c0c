from recorded.harness import Sample, fluid, rand
from recorded.samples.image import IMAGE, LAST, on

L = fluid.layers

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
}
