from recorded.harness import Sample, ints, rand
from recorded.samples._operators import P

FEEDS = rand(2, 3, 3, 4) - 1, ints([1, 2], [3, 0], dtype="int32"), ints(3, 2, dtype="int32"), ints(2, 1, dtype="int32")


def loss(**options):
    return lambda *feeds: P.nn.functional.rnnt_loss(*feeds, reduction="none", **options)


SAMPLES = {
    "warprnnt": Sample(loss(fastemit_lambda=0.0), *FEEDS, orders=1, release="2.6"),
    "warprnnt with FastEmit": Sample(loss(fastemit_lambda=0.25), *FEEDS, smooth=False, release="2.6"),
}
