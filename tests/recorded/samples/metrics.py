"""The metrics that Python adds up. Their results go into a program only to be compared."""

import numpy as np

from recorded.harness import Sample, fluid, ids, ints, probabilities, ragged, rand

L, M = fluid.layers, fluid.metrics
BINARY = [(rand(size, 1, low=0), ids(size, 1, below=2)) for size in (9, 14, 11)]
WEIGHTED = [(rand(1, low=0, salt=size), size) for size in (3, 8, 5)]
FOUND, TRUE = ragged(ids(12, 1, below=3), [2, 1, 4, 5]), ragged(ids(12, 1, below=3) % 2, [2, 1, 4, 5])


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
}
