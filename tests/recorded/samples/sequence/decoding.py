from recorded.harness import Feed, fluid, ids, ints, probabilities, ragged, rand
from recorded.samples._operators import L
from recorded.samples.control.flow import count, sample

BATCH, LENGTHS, STATE = rand(3, 4, 2), ints(2, 4, 1), rand(3, 3, salt=1)
VOCABULARY, END = 6, 1


def recurrent(make_cell, **options):
    def build(x, lengths=None):
        cell = make_cell(dtype=x.dtype)
        first = cell.get_initial_states(x, dtype=x.dtype)
        return L.rnn(cell, x, first, lengths, **options)

    return build


def gru(**options):
    return L.GRUCell(3, **options)


def lstm(**options):
    return L.LSTMCell(3, **options)


def named_gru(**options):
    attrs = fluid.ParamAttr("weight"), fluid.ParamAttr("bias")
    return L.GRUCell(3, *attrs, gate_activation=L.softsign, activation=L.sin, name="own", **options)


def embed(tokens):
    return fluid.embedding(tokens, [VOCABULARY, 2], param_attr="table")


def project(x):
    return L.fc(x, VOCABULARY, len(x.shape) - 1) * 4


class Known(fluid.initializer.Initializer):
    """2.4 draws other numbers for a seed."""

    def __call__(self, var, block):
        return fluid.initializer.NumpyArrayInitializer(rand(*var.shape, salt=1))(var, block)


def beams(make_cell, first=lambda state: state, **options):
    """1.8 takes a place in the beam that has once finished to stay so."""

    def build(state):
        fluid.initializer.set_global_initializer(Known())
        try:
            decoder = L.BeamSearchDecoder(make_cell(), 0, END, 3, embed, project)
            return L.dynamic_decode(decoder, first(state), max_step_num=4, return_length=True, **options)
        finally:
            fluid.initializer.set_global_initializer(None)

    return sample(build, STATE, grad=False, declared=False, release="2.4")


def taught(x, lengths, state, **options):
    helper = L.TrainingHelper(x, lengths, options.get("output_time_major", False))
    decoder = L.BasicDecoder(gru(dtype=x.dtype), helper, project)
    return L.dynamic_decode(decoder, state, return_length=True, **options)


def generated(make_helper):
    def build(starts, state):
        return L.dynamic_decode(L.BasicDecoder(gru(), make_helper(starts), project), state, max_step_num=3)

    return sample(build, ints(0, 2, 3), STATE, grad=False, declared=False)


def searched(starts, first_scores, state, end=END, steps=5):
    """The loop that translation programs wrote around `beam_search`."""
    step, limit = count(0), count(steps)
    tokens, scores, states = (L.array_write(x, step) for x in (starts, first_scores, state))
    going = L.less_than(step, limit)
    with L.While(going).block():
        last, last_scores, last_state = (L.array_read(array, step) for array in (tokens, scores, states))
        inputs = [L.sequence_expand(last_state, last_scores), L.embedding(last, [VOCABULARY, 2])]
        new_state = L.fc(inputs, 3, act="tanh")
        best, candidates = L.topk(L.softmax(project(L.lod_reset(new_state, last_scores))), 2)
        totals = L.elementwise_add(L.log(best), L.reshape(last_scores, [-1]), axis=0)
        chosen, chosen_scores = L.beam_search(last, last_scores, candidates, totals, 2, end)
        L.increment(step)
        for x, array in ((chosen, tokens), (chosen_scores, scores), (new_state, states)):
            L.array_write(x, step, array)
        L.logical_and(L.less_than(step, limit), L.logical_not(L.is_empty(chosen)), going)
    return L.beam_search_decode(tokens, scores, 2, end)


def one_step(accumulated, with_ids, previous):
    def build(last, last_scores, candidates, scores):
        chosen = candidates if with_ids else None
        return L.beam_search(last, last_scores, chosen, scores, 2, END, 0, accumulated, return_parent_idx=True)

    lod = [2, 1, 2], [1, 0, 2, 1, 1]
    feeds = ints(*previous).reshape(5, 1), rand(5, 1), ids(5, 3, below=9), probabilities(5, 3)
    return sample(build, *(ragged(feed, *lod) for feed in feeds), grad=False, declared=False)


STARTS = [Feed(feed, lengths=[[1, 1, 1]] * 2) for feed in (ints([0], [2], [4]), rand(3, 1) * 0)]

SAMPLES = {
    "GRUCell": sample(recurrent(gru), BATCH),
    "GRUCell with lengths": sample(recurrent(gru), BATCH, LENGTHS),
    "GRUCell reversed": sample(recurrent(named_gru, is_reverse=True), BATCH, LENGTHS),
    "LSTMCell": sample(lambda x, n: L.rnn(lstm(), x, None, n, time_major=True), BATCH, ints(2, 3, 1, 0), smooth=False),
    "LSTMCell with activations": sample(
        lambda x: L.rnn(L.LSTMCell(3, None, None, L.relu, L.sin, 0.5), x), BATCH, smooth=False
    ),
    "BeamSearchDecoder": beams(gru),
    "BeamSearchDecoder for testing": beams(lstm, lambda h: [h, h * 2], is_test=True, output_time_major=True),
    "BeamSearchDecoder imputing": beams(gru, impute_finished=True),
    "tile_beam_merge_with_batch": sample(lambda x: L.BeamSearchDecoder.tile_beam_merge_with_batch(x, 2), BATCH),
    "TrainingHelper": sample(taught, BATCH, LENGTHS, STATE, declared=False),
    "TrainingHelper imputing": sample(
        lambda *inputs: taught(*inputs, impute_finished=True, output_time_major=True),
        *(rand(4, 3, 2), LENGTHS, STATE),
        declared=False,
    ),
    "GreedyEmbeddingHelper": generated(lambda starts: L.GreedyEmbeddingHelper(embed, starts, END)),
    "SampleEmbeddingHelper": generated(lambda starts: L.SampleEmbeddingHelper(embed, starts, END, 3.0, seed=5)),
    "sampling_id": sample(lambda x: L.sampling_id(x, seed=3), probabilities(9, 4), grad=False, declared=False),
    "gather_tree": sample(L.gather_tree, ids(4, 2, 3, below=9), ids(4, 2, 3, below=3), grad=False),
    "beam_search": one_step(True, True, [2, 3, 4, 5, 6]),
    "beam_search on probabilities": one_step(False, False, [2, 1, 4, 5, 6]),
    "beam_search past an end": one_step(True, True, [1, 3, 1, 1, 1]),
    **{
        f"beam_search_decode ending at {end}": sample(
            lambda *inputs, end=end: searched(*inputs, end), *STARTS, STATE, grad=False, declared=False
        )
        for end in (1, 3, 5)
    },
}
