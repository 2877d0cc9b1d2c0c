from recorded.harness import Feed, Sample, constant, floats, positive, rand
from recorded.samples._operators import L, P, appending, sample_of_2_4

WIDE = rand(2, 6, low=-8, high=8)
KINKS = floats([-24, -6, -3, -2.5, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2.5, 3, 6, 24])
EXTREME = floats([-80, -45, -21, 21, 45, 80])

KINKED = "abs brelu elu hard_shrink hard_sigmoid hard_swish leaky_relu relu relu6 selu softshrink thresholded_relu"
SMOOTH = "atan cos erf exp gelu logsigmoid mish sigmoid sin soft_relu softplus softsign square stanh swish tanh"
static = getattr(P, "static", None)


SAMPLES = {
    **{name: Sample(getattr(L, name), WIDE) for name in f"{KINKED} {SMOOTH} tanh_shrink".split()},
    **{f"{name} at kinks": Sample(getattr(L, name), KINKS, smooth=False) for name in KINKED.split()},
    **{name: Sample(getattr(L, name), KINKS, smooth=False) for name in ("ceil", "floor", "sign")},
    # From 8 elements on, Paddle rounds some halves to even and some away from 0.
    "round": Sample(L.round, floats(-2.5, -1.4, -0.5, 0.49999997, 0.5, 1.6, 2.5), smooth=False),
    **{name: Sample(getattr(L, name), positive(2, 3)) for name in ("log", "reciprocal", "rsqrt", "sqrt")},
    **{name: Sample(getattr(L, name), rand(2, 3) * 0.9) for name in ("acos", "asin")},
    **{
        f"{name} extreme": Sample(getattr(L, name), EXTREME, smooth=False)
        for name in ("logsigmoid", "mish", "sigmoid", "soft_relu", "softplus", "softmax", "tanh")
    },
    "relu with LoD": Sample(L.relu, Feed(rand(5, 2), lengths=[[2, 3]])),
    "tanh float64": Sample(L.tanh, WIDE.astype("float64")),
    "leaky_relu alpha": Sample(lambda x: L.leaky_relu(x, 0.3), WIDE),
    "relu6 threshold": Sample(lambda x: L.relu6(x, 3.0), KINKS, smooth=False),
    "brelu bounds": Sample(lambda x: L.brelu(x, -1.0, 2.5), KINKS, smooth=False),
    "soft_relu threshold": Sample(lambda x: L.soft_relu(x, 3.0), WIDE, grad=False, smooth=True),
    "elu alpha": Sample(lambda x: L.elu(x, 0.4), KINKS, smooth=False),
    "selu constants": Sample(lambda x: L.selu(x, 1.5, 0.7), WIDE),
    "gelu approximate": Sample(lambda x: L.gelu(x, True), WIDE / 3),
    "stanh scales": Sample(lambda x: L.stanh(x, 0.3, 2.0), WIDE),
    "swish beta": Sample(lambda x: L.swish(x, 2.0), WIDE),
    "mish threshold": Sample(lambda x: L.mish(x, 2.0), WIDE, grad=False, smooth=True),
    "hard_sigmoid shape": Sample(lambda x: L.hard_sigmoid(x, 0.5, 0.25), KINKS, smooth=False),
    "hard_swish shape": Sample(lambda x: L.hard_swish(x, 4.0, 5.0, 1.5), WIDE, grad=False, smooth=True),
    "softshrink alpha": Sample(lambda x: L.softshrink(x, 1.5), KINKS, smooth=False),
    "hard_shrink threshold": Sample(lambda x: L.hard_shrink(x, 1.5), KINKS, smooth=False),
    "thresholded_relu threshold": Sample(lambda x: L.thresholded_relu(x, 2.5), KINKS, smooth=False),
    "pow": Sample(lambda x: L.pow(x, 2.5), positive(2, 3)),
    "pow by a tensor": Sample(L.pow, rand(2, 3), constant(floats(3))),
    **{
        f"prelu {mode}": Sample(lambda x, m=mode: L.prelu(x, m), rand(2, 3, 2, 2))
        for mode in ("all", "channel", "element")
    },
    "prelu at 0": Sample(lambda x: L.prelu(x, "all"), KINKS, smooth=False),
    "softmax": Sample(L.softmax, WIDE),
    "softmax has a floor": Sample(lambda x: L.log(L.softmax(x)), floats([-90, 0, 0.5], [1, 2, 3]), smooth=False),
    "softmax axis": Sample(lambda x: L.softmax(x, axis=1), rand(2, 3, 4)),
    "log_softmax": Sample(L.log_softmax, rand(2, 4)),
    "rrelu": sample_of_2_4(appending("rrelu", "X", ("Out", "Noise"), lower=0.1, upper=0.5, is_test=True), rand(3, 4)),
    "rrelu in training, with one slope": sample_of_2_4(
        appending("rrelu", "X", ("Out", "Noise"), lower=0.25, upper=0.25, is_test=False), floats(-2, 0, 3), smooth=False
    ),
    "silu": sample_of_2_4(appending("silu", "X"), rand(2, 3)),
    "celu": sample_of_2_4(appending("celu", "X", alpha=0.5), rand(2, 3)),
    "softplus_beta": sample_of_2_4(appending("softplus", "X", beta=3.0, threshold=1.5), rand(2, 3)),
    "log_softmax_operator": sample_of_2_4(appending("log_softmax", "X", axis=1), rand(2, 3, 2)),
    "static prelu": sample_of_2_4(lambda x: static.nn.prelu(x, "channel"), rand(2, 3, 2, 2)),
    "static prelu channels last": sample_of_2_4(
        lambda x: static.nn.prelu(x, "channel", data_format="NHWC"), rand(2, 2, 2, 3)
    ),
}
