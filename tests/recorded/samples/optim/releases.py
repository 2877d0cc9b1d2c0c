"""Where other releases differ from 1.8. 2.4 draws other numbers from a seed, so these are given their weights."""

from recorded.harness import Sample, fluid, ints, rand
from recorded.samples.optim.training import ADAM, WORDS, L, clip, decay, opt, trained

A, B = ints(7, -7, 7, -7, 0, 6), ints(2, 2, -2, -2, 3, 3)


def given(*shape, **options):
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(rand(*shape)), **options)


def dense_loss(x, **options):
    return L.mean(L.square(L.fc(x, 2, param_attr=given(3, 2, **options), bias_attr=False) - 1))


def sparse_loss(words):
    return dense_loss(L.embedding(words, [5, 3], is_sparse=True, param_attr=given(5, 3)))


def clipped_loss(x):
    return dense_loss(x, gradient_clip=clip.GradientClipByValue(0.01))


def integers(a, b):
    return [L.assign(each) for each in (a / b, a / 2, 14 / b, a * 0.5, a + 1, a % b, a // b)]


SAMPLES = {
    "1.6 Momentum by position": trained(lambda: opt.Momentum(0.1, 0.8, True, decay.L2Decay(0.1)), release="1.6"),
    "1.6 SGD by position": trained(lambda: opt.SGD(0.1, decay.L2Decay(0.1), "mine"), release="1.6"),
    "1.6 sparse Adam": trained(lambda: opt.Adam(**ADAM), sparse_loss, WORDS, release="1.6"),
    "1.6 clip in ParamAttr": trained(lambda: opt.SGD(0.5), clipped_loss, release="1.6"),
    "2.4 Adam": trained(lambda: opt.Adam(**ADAM), dense_loss, release="2.4"),
    "2.4 sparse Adam": trained(lambda: opt.Adam(**ADAM), sparse_loss, WORDS, release="2.4"),
    "2.4 Adadelta": trained(lambda: opt.Adadelta(1.0, 0.01, 0.8), dense_loss, release="2.4"),
    "2.4 integers": Sample(integers, A, B, grad=False, release="2.4"),
}
