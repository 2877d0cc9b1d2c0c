from recorded.harness import Sample, constant, fixed, floats, ints, ragged, rand
from recorded.samples._operators import L, bare, named, with_by_product

SCORES = floats([-2.5], [-0.4], [0.3], [1.7], [0.6])
SIDES = constant(floats([1], [1], [0], [1], [1]))
LABELS = ints([2], [0], [2])
TAUGHT = constant(floats([-2], [-1], [0.3], [1.6], [0]))

SAMPLES = {
    "bpr_loss": Sample(L.bpr_loss, ragged(rand(3, 4) * 3, [1, 2]), LABELS),
    "teacher and student": Sample(lambda x, y: named(L.teacher_student_sigmoid_loss(x, y)), SCORES, TAUGHT),
    "teacher and student bounded": Sample(
        lambda x, y: named(L.teacher_student_sigmoid_loss(x, y, 1.0, -2.0)), SCORES, TAUGHT, smooth=False
    ),
    "npair_loss": Sample(
        lambda *xs: named(L.npair_loss(*xs, l2_reg=0.3)),
        fixed(rand(3, 2)),
        fixed(rand(3, 2, salt=1)),
        fixed(ints(1, 0, 1)),
    ),
    "hinge_loss": Sample(
        lambda x, y: bare("hinge_loss", {"Logits": x, "Labels": y}, {"Loss": x.dtype}), ragged(SCORES, [2, 3]), SIDES
    ),
    "modified_huber_loss": Sample(with_by_product("modified_huber_loss", "IntermediateVal"), SCORES, SIDES),
}
