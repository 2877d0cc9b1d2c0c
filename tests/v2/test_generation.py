"""beam_search, against a search that keeps plain lists of paths."""

from typing import NamedTuple

import numpy as np
import pytest
from v2.checks import Case, dense, numbers, sequences
from v2.recurrences import softmax

from oarlock import settings
from oarlock.errors import ArgumentError, ArgumentTypeError, RunError
from oarlock.paddle import v2 as paddle

L, A, Param = paddle.layer, paddle.activation, paddle.attr.Param
WORDS, BOS, EOS = 6, 0, 1
CONTEXTS = numbers(24, 4, low=-2, high=2)


class Path(NamedTuple):
    score: float
    tokens: list
    scores: list
    states: list


def search(weights, context, beam_size, max_length, count, act=softmax):
    def proposals(path):
        token, state = (path.tokens or [BOS])[-1], (path.states or [context])[-1]
        state = np.tanh(
            weights["table"][token] @ weights["word"] + context @ weights["fixed"] + state @ weights["state"]
        )
        scores = np.log(act(state @ weights["out"] + weights["bias"][0]))
        for each in np.argsort(-scores)[:beam_size]:
            yield Path(
                path.score + scores[each], [*path.tokens, each], [*path.scores, scores[each]], [*path.states, state]
            )

    live, finished, lowest = [Path(0, [], [], [])], [], 0
    while live:
        proposed = sorted((each for path in live for each in proposals(path)), reverse=True)
        finished += [each for each in proposed if each.tokens[-1] == EOS or len(each.tokens) == max_length]
        if live := [each for each in proposed if each.tokens[-1] != EOS and len(each.tokens) < max_length][:beam_size]:
            finished = [each for each in finished if each.score >= live[-1].score]
            lowest = min([lowest, *(each.score for each in finished)])
            if len(finished) >= beam_size and lowest >= live[0].score:
                break
    return sorted(finished, reverse=True)[:count]


def generator(context, beam_size, max_length=7, count=None, generated=None, act=None, more=lambda state: []):
    def step(attrs, word, fixed):
        previous = L.memory("h", 4, boot_layer=context)
        state = L.fc([word, fixed, previous], 4, name="h", param_attr=attrs, bias_attr=False)
        return [L.fc(state, WORDS, act or A.Softmax(), param_attr=Param("out"), bias_attr=Param("bias")), *more(state)]

    attrs = [Param("word"), Param("fixed"), Param("state")]  # no layer, so it reaches the step as it is
    inputs = [attrs, generated or L.GeneratedInput(WORDS, "table", 3), L.StaticInput(context)]
    return L.beam_search(step, inputs, BOS, EOS, beam_size, max_length, num_results_per_sample=count)


def test_a_bare_layer_is_no_input():
    with pytest.raises(ArgumentTypeError, match="must be a StaticInput or a GeneratedInput"):
        L.beam_search(L.fc, [dense("x", 4), L.GeneratedInput(WORDS, "table", 3)], BOS, EOS, 2)


def searched(case, *options, contexts=CONTEXTS):
    case.weights["out"] *= 2
    return [search(case.weights, each, *options) for each in contexts]


@pytest.mark.parametrize(("beam_size", "max_length", "count"), [(2, 9, 2), (3, 12, 3), (4, 5, 2), (8, 3, 8), (3, 1, 3)])
def test_several_results(beam_size, max_length, count):
    case = Case(generator(dense("context", 4), beam_size, max_length, count), context=CONTEXTS)
    found = searched(case, beam_size, max_length, count)
    flat = [[each for path in paths for each in (len(path.tokens), *path.tokens, -1)] for paths in found]
    case.check(np.concatenate(flat), "id", lengths=[list(map(len, flat))])
    case.check([[path.score for path in paths] for paths in found], "prob")
    case.check([[each] for paths in found for path in paths for each in (*path.scores, -1)], gradients=False)


@pytest.mark.parametrize("beam_size", [1, 3])
def test_one_result_is_only_its_tokens(beam_size):
    paddle.init(beam_size=2)  # which is for max_id alone
    case = Case(generator(dense("context", 4), beam_size, count=1), context=CONTEXTS)
    tokens = [best.tokens for (best,) in searched(case, beam_size, 7, 1)]
    assert len(set(map(len, tokens))) > 1
    case.check(np.concatenate(tokens), "id", lengths=[list(map(len, tokens))])
    assert list(case.run().outputs[0]) == ["id"]


@pytest.mark.parametrize("offset", [-1, -2])
def test_when_a_search_stops(offset):
    """That shows only if a path can gain, which needs scores above 1."""
    contexts = numbers(100, 4, low=-2, high=2)
    case = Case(generator(dense("context", 4), 2, 9, act=A.Exp()), context=contexts)
    case.weights["bias"][:] = offset
    case.weights["bias"][0, EOS] += 1
    found = searched(case, 2, 9, 2, np.exp, contexts=contexts)
    case.check([[path.score for path in paths] for paths in found], "prob")


def test_too_few_results():
    case = Case(generator(dense("context", 4), 8, max_length=1), context=CONTEXTS[:2])
    found = searched(case, 8, 1, 8, contexts=CONTEXTS[:2])
    case.check([[*(path.score for path in paths), -np.inf, -np.inf] for paths in found], "prob")
    case.check([(1, *path.tokens, -1) for paths in found for path in paths], "id")


@pytest.mark.parametrize("beam_size", [1, 3])
def test_another_output_follows_each_result(beam_size):
    _, states = generator(dense("context", 4), beam_size, more=lambda state: [state])
    case = Case(states, context=CONTEXTS)
    paths = [path for paths in searched(case, beam_size, 7, beam_size) for path in paths]
    lengths = [[len(path.tokens) for path in paths]]
    case.check(np.concatenate([path.states for path in paths]), lengths=lengths, gradients=False)


@pytest.mark.parametrize("count", [1, 2])
def test_a_search_inside_a_group(count):
    contexts = sequences([2, 3, 1], 4)
    case = Case(L.recurrent_group(lambda x: generator(x, 2, count=count), dense("context", 4, 1)), context=contexts)
    found = searched(case, 2, 7, count, contexts=np.concatenate(contexts))
    flat = [
        paths[0].tokens if count == 1 else [each for path in paths for each in (len(path.tokens), *path.tokens, -1)]
        for paths in found
    ]
    case.check(np.concatenate(flat), "id", lengths=[[2, 3, 1], list(map(len, flat))])


def test_a_generated_input_of_the_users_own():
    class Negated(L.GeneratedInput):
        def before_real_step(self):
            return L.fc(super().before_real_step(), 3, A.Linear(), param_attr=Param("turn"), bias_attr=False)

    case = Case(generator(dense("context", 4), 2, count=1, generated=Negated(WORDS, "table", 3)), context=CONTEXTS)
    case.weights["turn"][:] = -np.eye(3)
    weights = case.weights | {"table": -case.weights["table"]}
    case.check(np.concatenate([search(weights, each, 2, 7, 1)[0].tokens for each in CONTEXTS]), "id")


@pytest.mark.parametrize("optimize", [False, True])
def test_a_saved_search_gives_the_same(optimize, tmp_path):
    settings.configure(optimize=optimize)
    out = generator(dense("context", 4), 3)
    case, parameters = Case(out, context=CONTEXTS), paddle.parameters.create(out)
    found = searched(case, 3, 7, 3)
    for name, values in case.weights.items():
        parameters.set(name, values)
    with open(tmp_path / "topology", "wb") as file:
        case.topology.serialize_for_inference(file)
    with open(tmp_path / "topology", "rb") as file:
        scores = paddle.inference.Inference(parameters, fileobj=file).infer([[each] for each in CONTEXTS], "prob")
    np.testing.assert_allclose(scores, [[path.score for path in paths] for paths in found], atol=2e-5)


def test_only_a_greedy_search_takes_scores_that_are_not_probabilities():
    case = Case(generator(dense("context", 4), 1, act=A.Linear()), context=CONTEXTS)
    case.check(np.concatenate([best.tokens for (best,) in searched(case, 1, 7, 1)]), "id")


def test_a_wider_search_refuses_them():
    with pytest.raises(RunError, match="must give probabilities"):
        Case(generator(dense("context", 4), WORDS, act=A.Linear()), context=CONTEXTS).run()


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"beam_size": 0}, ArgumentError, "beam_size must be at least 1"),
        ({"num_results_per_sample": 3}, ArgumentError, "more than the beam_size of 2"),
        ({"bos_id": WORDS}, ArgumentError, "only 6 tokens"),
        ({"input": []}, ArgumentError, "needs one GeneratedInput, but got 0"),
        ({"input": [3]}, ArgumentError, "needs one GeneratedInput, but got 0"),
        ({"step": lambda word: word}, ArgumentError, "a probability for each of 6 tokens"),
        ({}, ArgumentError, "needs a StaticInput or a boot_layer"),
    ],
)
def test_bad_arguments(changes, error, message):
    given = {"step": lambda word: L.fc(word, WORDS), "input": L.GeneratedInput(WORDS, "table", 3)}
    with pytest.raises(error, match=message):
        Case(L.beam_search(**{"bos_id": BOS, "eos_id": EOS, "beam_size": 2} | given | changes), unused=[0]).run()
