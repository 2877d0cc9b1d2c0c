import numpy as np

from recorded.harness import Sample, fixed, fluid, ids, ints, ragged, rand
from recorded.samples._operators import L

LENGTHS = [3, 0, 5, 1, 5]
SCORES, TAGS = ragged(rand(14, 4) * 3, LENGTHS), ragged(ids(14, 1, below=4), LENGTHS)
PADDED = rand(4, 5, 3), ids(4, 5, 1, below=3), ints([2], [5], [0], [1])


def cost(scores, tags, length=None):
    return L.linear_chain_crf(scores, tags, fluid.ParamAttr("moves"), length)


def by_products(*inputs):
    op = cost(*inputs).op
    return [op.block.var(op.output(slot)[0]) for slot in ("Alpha", "EmissionExps", "TransitionExps")]


def decoded(scores, tags, length=None):
    cost(scores, tags, length)
    return [L.crf_decoding(scores, fluid.ParamAttr("moves"), label, length) for label in (None, tags)]


def tied(tags):
    """Whole-number scores, so that many paths are best. The transitions are fed, to stay whole."""

    def build(scores, moves):
        path = scores.block.create_var(name="path", dtype="int64")
        inputs = {"Emission": scores, "Transition": moves}
        scores.block.append_op(type="crf_decoding", inputs=inputs, outputs={"ViterbiPath": path})
        return path

    scores, moves = (ids(rows, tags, below=2).astype("float32") for rows in (14, tags + 2))
    return Sample(build, ragged(scores, LENGTHS), fixed(moves), grad=False)


def trained(features, tags):
    scores = L.fc(features, 4)
    loss = L.mean(L.linear_chain_crf(scores, tags, fluid.ParamAttr("moves", learning_rate=0.2)))
    fluid.optimizer.SGD(0.5).minimize(loss)
    return loss, L.crf_decoding(scores, fluid.ParamAttr("moves"))


def chunks(scheme, roles, excluded=None, padded=False):
    """Three types of chunk. A quarter of the inferred tags are random."""
    true, wrong = ids(120, 1, below=3 * roles + 1), ids(120, 1, 1, below=3 * roles + 1)[:, 0]
    found = np.where(ids(120, 1, below=4) == 0, wrong, true)
    if padded:
        feeds = found.reshape(4, 30), true.reshape(4, 30), ints(30, 0, 17, 25)
    else:
        feeds = ragged(found, [30, 0, 1, 50, 39]), ragged(true, [30, 0, 1, 50, 39])
    return Sample(lambda a, b, length=None: L.chunk_eval(a, b, scheme, 3, excluded, length), *feeds, grad=False)


OUTSIDE = ragged(ints([2], [2], [2]), [2, 1])

SAMPLES = {
    "cost": Sample(cost, SCORES, TAGS),
    "cost with LoD on the label alone": Sample(cost, SCORES.array, TAGS),
    "cost padded": Sample(cost, *PADDED),
    "cost padded with flat labels": Sample(cost, PADDED[0], PADDED[1][..., 0], PADDED[2][:, 0]),
    "by-products": Sample(by_products, SCORES.array, TAGS, grad=False),
    "by-products padded": Sample(by_products, *PADDED, grad=False),
    "decoding": Sample(decoded, SCORES, TAGS, grad=False),
    "decoding padded": Sample(decoded, *PADDED, grad=False),
    **{f"decoding ties among {tags}": tied(tags) for tags in (3, 8, 21)},
    "training": Sample(trained, SCORES, TAGS, steps=4),
    **{f"chunks {name}": chunks(name, roles) for name, roles in [("IOB", 2), ("IOE", 2), ("IOBES", 4), ("plain", 1)]},
    "chunks excluded": chunks("IOB", 2, excluded=[0, 2]),
    "chunks padded": chunks("IOBES", 4, excluded=[1], padded=True),
    "no chunks": Sample(lambda a, b: L.chunk_eval(a, b, "IOB", 1), OUTSIDE, OUTSIDE, grad=False),
}
