from recorded.harness import Sample, floats, ragged, rand
from recorded.samples._operators import L


def pooled(pool_type, x, pad_value=0.0, **options):
    return Sample(lambda x: L.sequence_pool(x, pool_type, pad_value=pad_value), x, **options)


SAMPLES = {
    "sequence_first_step": Sample(L.sequence_first_step, ragged(rand(5, 2), [2, 3])),
    "sequence_last_step": Sample(L.sequence_last_step, ragged(rand(5, 2), [2, 3])),
    "max with ties": pooled("max", ragged(floats([1, 2], [1, 3], [0, 3], [4, 4]), [3, 1]), smooth=False),
    "max in testing": Sample(lambda x: L.sequence_pool(x, "MAX", True), ragged(rand(5, 2), [2, 3]), grad=False),
}
for kind in ("average", "sum", "sqrt", "max", "first", "last"):
    SAMPLES[kind] = pooled(kind, ragged(rand(6, 2, 2), [2, 1, 3]))
    SAMPLES[f"{kind} with empty sequences"] = pooled(kind, ragged(rand(5, 3), [0, 2, 0, 3, 0]), 1.5)
    SAMPLES[f"{kind} of two levels"] = pooled(kind, ragged(rand(7, 2), [1, 2], [2, 2, 3]))
