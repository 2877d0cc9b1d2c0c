"""The metrics that Python adds up. Their results go into a program only to be compared."""

import numpy as np

from recorded.harness import Sample, fixed, floats, fluid, ids, ints, probabilities, ragged, rand
from recorded.samples._operators import (
    P,
    fed_operator,
    sample_of_2_4,
    sizes,
)

L, M = fluid.layers, fluid.metrics
BINARY = [(rand(size, 1, low=0), ids(size, 1, below=2)) for size in (9, 14, 11)]
WEIGHTED = [(rand(1, low=0, salt=size), size) for size in (3, 8, 5)]
FOUND, TRUE = ragged(ids(12, 1, below=3), [2, 1, 4, 5]), ragged(ids(12, 1, below=3) % 2, [2, 1, 4, 5])
static = getattr(P, "static", None)


def as_variables(results):
    return [L.assign(np.array(each, "float32", ndmin=1)) for each in results]


def updated(make_metric, batches, method="update", resets=True):
    """Its result after each batch, with a reset before the last unless Paddle's does nothing."""

    def build():
        metric, results = make_metric(), []
        for batch in batches:
            if resets and batch is batches[-1]:
                metric.reset()
            getattr(metric, method)(*batch)
            result = metric.eval()
            results += result if isinstance(result, (list, tuple)) else [result]
        assert all("%f" % each for each in results)  # noqa: UP031
        return as_variables(results)

    return Sample(build, grad=False)


def composite():
    metric = M.CompositeMetric()
    metric.add_metric(M.Precision())
    metric.add_metric(M.Recall())
    return metric


def in_program(make_evaluator):
    def build(found, true):
        evaluator, executor = make_evaluator(found, true), fluid.Executor(fluid.CPUPlace())
        for runs in (1, 2):
            evaluator.reset(executor)
            for _ in range(runs):
                executor.run(feed=sample.feed())
        return [*evaluator.metrics, *as_variables(evaluator.eval(executor))]

    # Paddle declares edit distances as integers.
    sample = Sample(build, FOUND, TRUE, steps=2, declared=False)
    return sample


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
    return sample_of_2_4(
        tagged_area, probabilities(6, 2), ids(6, 1, below=2), floats([weight]), declared=False, **options
    )


def clicks(*weight):
    feeds = rand(5, 1, low=0), ids(5, 1, below=2).astype("float32"), *weight
    return sample_of_2_4(lambda *inputs: static.ctr_metric_bundle(*inputs), *feeds, steps=2)


SAMPLES = {
    "Precision": updated(M.Precision, BINARY),
    "Recall": updated(M.Recall, BINARY),
    "CompositeMetric": updated(composite, BINARY, resets=False),
    "Accuracy": updated(M.Accuracy, WEIGHTED),
    "WeightedAverage": updated(fluid.average.WeightedAverage, WEIGHTED, "add"),
    "ChunkEvaluator": updated(M.ChunkEvaluator, [(0, 2, 0), (ints(5), ints(7), ints(3)), (ints(4), ints(2), ints(1))]),
    "EditDistance": updated(
        lambda: M.EditDistance("mine"), [(ids(size, 1, below=3) / 2, ints(size)) for size in (4, 7, 5)]
    ),
    "Auc": updated(
        lambda: M.Auc("mine", num_thresholds=20),
        [(probabilities(size, 2), ids(size, 1, below=2)) for size in (1, 40, 9)],
        resets=False,
    ),
    "evaluator.ChunkEvaluator": in_program(lambda a, b: fluid.evaluator.ChunkEvaluator(a, b, "IOB", 1)),
    "evaluator.EditDistance": in_program(lambda a, b: fluid.evaluator.EditDistance(a, b, [7])),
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
    "mean_iou": Sample(lambda x, label: L.mean_iou(x, label, 5), ids(2, 6, below=4), ids(2, 6, below=3)),
    "mean_iou with totals": Sample(
        lambda x, label, wrong, right: fed_operator(
            "mean_iou",
            "Predictions Labels InWrongs InCorrects InMeanIou",
            "OutMeanIou OutWrong OutCorrect",
            3,
            num_classes=3,
        )(x, label, [wrong, wrong], right, L.fill_constant([1], "float32", 2)),
        sizes(0, 1, 1),
        sizes(0, 0, 1),
        sizes(1, 0, 2),
        sizes(0, 3, 1),
        declared=False,
        grad=False,
    ),
}
