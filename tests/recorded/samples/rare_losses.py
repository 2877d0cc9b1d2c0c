from recorded.harness import Sample, constant, fixed, floats, fluid, ints, positive, ragged, rand
from recorded.samples._operators import bare, named

L = fluid.layers
SCORES, SIDES = floats([-2.5], [-0.4], [0.3], [1.7], [0.6]), constant(floats([1], [1], [0], [1], [1]))
LABELS = ints([2], [0], [2])
TAUGHT = constant(floats([-2], [-1], [0.3], [1.6], [0]))


def centers(alpha, update=True):
    def build(x, label, *rate):
        return L.center_loss(x, label, 4, *rate or [alpha], fluid.initializer.Normal(seed=3), update)

    return build


def sampled(count, seed, **options):
    return lambda x, label: named(L.sampled_softmax_with_cross_entropy(x, label, count, seed=seed, **options))


def customized(x, label, samples, chances):
    return named(L.sampled_softmax_with_cross_entropy(x, label, 2, 1, True, True, samples, chances))


def sampler(x, label):
    outputs = {"Samples": "int64", "Probabilities": x.dtype, "SampledLogits": x.dtype, "SampledLabels": "int64"}
    outputs.update(LogitsDim=x.dtype, LabelsDim="int64")
    options = {"num_samples": 3, "seed": 11, "remove_accidental_hits": False, "uniq": True}
    made = bare("sample_logits", {"Logits": x, "Labels": label}, outputs, **options)
    made[1].stop_gradient = True
    return made[:4]


def with_by_product(op_type, by_product):
    def build(x, y):
        made = bare(op_type, {"X": x, "Y": y}, {by_product: x.dtype, "Out": x.dtype})
        made[0].stop_gradient = True
        return made

    return build


SAMPLES = {
    "bpr_loss": Sample(L.bpr_loss, ragged(rand(3, 4) * 3, [1, 2]), LABELS),
    "teacher and student": Sample(lambda x, y: named(L.teacher_student_sigmoid_loss(x, y)), SCORES, TAUGHT),
    "teacher and student bounded": Sample(
        lambda x, y: named(L.teacher_student_sigmoid_loss(x, y, 1.0, -2.0)), SCORES, TAUGHT, smooth=False
    ),
    "center_loss": Sample(centers(0.5, update=False), ragged(rand(3, 2), [2, 1]), LABELS),
    "center_loss moving": Sample(centers(0.5), rand(3, 2), LABELS, steps=3),
    "center_loss at a fed rate": Sample(centers(None), rand(3, 2), LABELS, constant(floats(0.3)), steps=2),
    "npair_loss": Sample(
        lambda *xs: named(L.npair_loss(*xs, l2_reg=0.3)),
        fixed(rand(3, 2)),
        fixed(rand(3, 2, salt=1)),
        fixed(ints(1, 0, 1)),
    ),
    "sampled softmax": Sample(sampled(3, 5), rand(3, 6), LABELS, orders=1),
    "sampled softmax of every class": Sample(sampled(6, 2, remove_accidental_hits=False), rand(3, 6), LABELS),
    "sampled softmax customized": Sample(
        customized, rand(3, 6), LABELS, ints([2, 1, 2], [0, 5, 3], [2, 4, 4]), constant(positive(3, 3) / 2), orders=1
    ),
    "sample_logits of two labels": Sample(sampler, rand(2, 40), ints([2, 30], [0, 7])),
    "hinge_loss": Sample(
        lambda x, y: bare("hinge_loss", {"Logits": x, "Labels": y}, {"Loss": x.dtype}), ragged(SCORES, [2, 3]), SIDES
    ),
    "modified_huber_loss": Sample(with_by_product("modified_huber_loss", "IntermediateVal"), SCORES, SIDES),
    "squared_l2_distance": Sample(with_by_product("squared_l2_distance", "sub_result"), rand(3, 2), rand(3, 2, salt=1)),
    "squared_l2_distance from a row": Sample(
        with_by_product("squared_l2_distance", "sub_result"), rand(3, 2, 2), fixed(rand(1, 2, 2))
    ),
}
