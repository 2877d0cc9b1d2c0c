import numpy as np

from recorded.harness import Sample, constant, fluid, ids, ints, positive, ragged, rand
from recorded.samples._operators import L, bare, named

ROWS, LABELS = rand(5, 3) * 2, ints([3], [0], [6], [3], [5])
TABLE = ints([0, 2, -1], [0, 1, 3], [0, -1, -1], [0, 2, 5], [0, 1, -1])
CODE = ints([1, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 0], [0, 0, 1])
SKEWED = [0.05, 0.3, 0.02, 0.25, 0.08, 0.2, 0.1]
TRUE_CLASSES = ints([2], [0], [2])


def with_outputs(loss, op_type, *slots):
    (op,) = [op for op in loss.block.ops if op.type == op_type]
    others = [loss.block.var(op.output(slot)[0]) for slot in slots]
    for other in others:
        other.stop_gradient = True
    return [loss, *others]


def nce(**options):
    def build(x, label, weight=None):
        loss = L.nce(x, label, 7, weight, **{"num_neg_samples": 4, "seed": 3, **options})
        return with_outputs(loss, "nce", "SampleLogits", "SampleLabels")

    return build


def given_negatives(x, label):
    outputs = nce(num_neg_samples=3, seed=0)(x, label)
    outputs[1].op._set_attr("custom_neg_classes", [6, 1, 1])
    return outputs


def many_draws(sampler, total):
    """Enough draws to turn the engine over; with millions of classes the custom sampler rejects some."""

    def build(x, label):
        inputs = {"Input": x, "Label": label, "Weight": L.zeros([total, 1], "float32")}
        if sampler == 2:
            inputs["CustomDistProbs"] = L.fill_constant([total], "float32", 1 / total)
            inputs["CustomDistAlias"] = L.zeros([total], "int32")
            inputs["CustomDistAliasProbs"] = L.fill_constant([total], "float32", 0.75)
        dtypes = {"Cost": "float32", "SampleLogits": "float32", "SampleLabels": "int64"}
        outputs = {slot: x.block.create_var(name=slot, dtype=dtype) for slot, dtype in dtypes.items()}
        attrs = {"num_total_classes": total, "num_neg_samples": 4000, "sampler": sampler, "seed": -5}
        x.block.append_op(type="nce", inputs=inputs, outputs=outputs, attrs=attrs)
        return L.reduce_sum(L.reshape(outputs["SampleLabels"], [-1, 4001]), 1)

    return Sample(build, rand(5, 1), LABELS, grad=False)


def default_tree(classes, **options):
    return lambda x, label: L.hsigmoid(x, label, classes, **options)


def custom_tree(**options):
    return lambda x, label, table, code: L.hsigmoid(
        x, label, 7, path_table=table, path_code=code, is_custom=True, **options
    )


def trained(make_loss, *feeds):
    def build(x, *rest):
        loss = L.mean(make_loss(L.fc(x, 3), *rest))
        fluid.optimizer.Adam(0.1, lazy_mode=True).minimize(loss)
        return loss

    return Sample(build, *feeds, steps=3)


def listed_rows(make_loss, *feeds):
    def build(*inputs):
        ((_, gradient),) = fluid.backward.append_backward(L.mean(make_loss(*inputs)))
        return L.get_tensor_from_selected_rows(gradient)

    return Sample(build, *feeds, grad=False, declared=False)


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


SAMPLES = {
    "nce": Sample(nce(), ROWS, LABELS),
    "nce with ten negatives": Sample(nce(num_neg_samples=None), ROWS, LABELS),
    "nce custom_dist": Sample(nce(sampler="custom_dist", custom_dist=SKEWED), ROWS, LABELS),
    "nce weighted without bias": Sample(nce(bias_attr=False, name="mine"), ROWS, LABELS, constant(positive(5, 1))),
    "nce with two labels": Sample(nce(), ragged(ROWS, [2, 3]), ids(5, 2, below=7)),
    "nce with given negatives": Sample(given_negatives, ROWS, LABELS),
    **{f"nce draws of sampler {sampler}": many_draws(sampler, 3000017) for sampler in (0, 2)},
    "nce sparse": trained(lambda *inputs: nce(is_sparse=True, num_neg_samples=1)(*inputs)[0], ROWS[:2], LABELS[:2]),
    "nce sparse rows": listed_rows(
        lambda *inputs: nce(is_sparse=True, num_neg_samples=1, bias_attr=False)(*inputs)[0], ROWS[:2], LABELS[:2]
    ),
    "hsigmoid": Sample(default_tree(7), ragged(ROWS, [2, 3]), LABELS),
    "hsigmoid of a full tree": Sample(default_tree(8, bias_attr=False), ROWS, LABELS),
    "hsigmoid of two classes": Sample(default_tree(2), ROWS, LABELS % 2),
    "hsigmoid clipped": Sample(default_tree(9), ROWS * np.float32(60), LABELS, smooth=False),
    "hsigmoid custom": Sample(custom_tree(), ROWS, LABELS, TABLE, CODE),
    "hsigmoid sparse": trained(custom_tree(is_sparse=True), ROWS, LABELS, TABLE, CODE),
    "hsigmoid sparse rows": listed_rows(custom_tree(is_sparse=True, bias_attr=False), ROWS, LABELS, TABLE, CODE),
    "sampled softmax": Sample(sampled(3, 5), rand(3, 6), TRUE_CLASSES, orders=1),
    "sampled softmax of every class": Sample(sampled(6, 2, remove_accidental_hits=False), rand(3, 6), TRUE_CLASSES),
    "sampled softmax customized": Sample(
        customized,
        rand(3, 6),
        TRUE_CLASSES,
        ints([2, 1, 2], [0, 5, 3], [2, 4, 4]),
        constant(positive(3, 3) / 2),
        orders=1,
    ),
    "sample_logits of two labels": Sample(sampler, rand(2, 40), ints([2, 30], [0, 7])),
}
