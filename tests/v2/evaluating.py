"""Runs evaluators on given columns."""

from oarlock.paddle import v2 as paddle
from oarlock.paddle.v2._graph import graph


def trainer_for_all_layers():
    layers = list(graph().layers.values())
    cost = paddle.layer.sum_cost(paddle.layer.fc(paddle.layer.data("unit", paddle.data_type.dense_vector(1)), 1))
    return paddle.trainer.SGD(cost, paddle.parameters.create([cost, *layers]), paddle.optimizer.Momentum(), layers)


def reading(columns, batch_size=2):
    samples = [(*each, [1]) for each in zip(*columns.values(), strict=True)]
    return {"reader": paddle.batch(lambda: iter(samples), batch_size), "feeding": [*columns, "unit"]}


def metrics_of(**columns):
    """Over batches of two samples."""
    return trainer_for_all_layers().test(**reading(columns)).metrics
