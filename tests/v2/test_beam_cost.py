"""cross_entropy_over_beam, against a walk over each sample's paths."""

import numpy as np
import pytest
from v2.checks import Case, dense, ids, sequences

from oarlock.errors import RunError
from oarlock.paddle import v2 as paddle

L = paddle.layer
# For each stage and sample, the candidates kept after each path of the stage before.
KEPT = [[[2, 0]], [[1, -1], [0, 2]], [[0, 1], [2, -1], [1, 0]]]


def cost(scores, gold):
    paths, right = {(): 0}, 0
    for stage, kept in enumerate(KEPT):
        after = dict(zip(paths, scores[stage]))
        right += after[tuple(gold[:stage])][gold[stage], 0]
        paths = {
            (*path, at): paths[path] + after[path][at, 0] for path, row in zip(paths, kept) for at in row if at >= 0
        }
        if tuple(gold[: stage + 1]) not in paths:
            return np.logaddexp.reduce([*paths.values(), right]) - right
    return np.logaddexp.reduce([*paths.values()]) - right


def case_for(golds):
    stages, columns = [], {}
    for at, kept in enumerate(KEPT):
        layers = dense(f"scores{at}", 1, 1 + bool(at)), dense(f"kept{at}", 2, int(at > 0)), ids(f"gold{at}", 9)
        stages.append(L.BeamInput(*layers))
        columns[f"scores{at}"] = sequences([[3] * len(kept) if at else 3] * len(golds), 1, seed=at)
        columns[f"kept{at}"] = [kept if at else kept[0]] * len(golds)
        columns[f"gold{at}"] = [each[at] for each in golds]
    return Case(L.cross_entropy_over_beam(stages), **columns)


def test_the_gold_path_is_lost_at_any_stage_or_never():
    golds = [[1, 0, 0], [0, 2, 1], [2, 0, 8], [0, 0, 1], [2, 1, 0]]
    case = case_for(golds)
    scores = zip([[each] for each in case.columns["scores0"]], case.columns["scores1"], case.columns["scores2"])
    case.check([[cost(*each)] for each in zip(scores, golds)])


def test_a_gold_position_must_exist():
    with pytest.raises(RunError, match="gold is 3, among 3 scores"):
        case_for([[0, 3, 0]]).run()
