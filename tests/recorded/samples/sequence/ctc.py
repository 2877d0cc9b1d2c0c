import numpy as np

from recorded.harness import Sample, ids, ints, ragged, rand
from recorded.samples._operators import L


def tokens(*sequences, dtype="int64"):
    return ragged(np.concatenate(sequences).astype(dtype)[:, None], [len(each) for each in sequences])


LOGITS = ragged(rand(16, 4) * 3, [5, 1, 7, 3])
LABELS = tokens([1, 1, 2], [2], [2, 1, 1, 2], [], dtype="int32")
PADDED = rand(6, 3, 4) * 2, ints([1, 2, 2], [3, 0, 0], [2, 3, 0], dtype="int32"), ints(5, 2, 6), ints(3, 1, 2)
JOINED = tokens([1, 2, 2], [3], [2, 3], dtype="int32").array
PEAKS = np.eye(3, dtype="float32")[[1, 1, 0, 1, 2, 2, 2, 0, 0, 0, 1, 2]]
HEARD, SAID = ragged(ids(40, 1, below=4), [9, 0, 14, 1, 16]), ragged(ids(37, 1, below=4), [12, 3, 7, 1, 14])


def loss(**options):
    def build(logits, label, length=None, label_length=None):
        return L.warpctc(logits, label, input_length=length, label_length=label_length, **options)

    return build


def kept_gradient(*inputs):
    op = loss()(*inputs).op
    return L.assign(op.block.var(op.output("WarpCTCGrad")[0]))


def unmerged(x):
    out = L.ctc_greedy_decoder(x, 0)
    out.op._set_attr("merge_repeated", False)
    return out


def decoded(build, *feeds):
    return Sample(build, *feeds, grad=False)


def distance(build, *feeds):
    """Paddle declares the distances as integers."""
    return Sample(build, *feeds, grad=False, declared=False)


SAMPLES = {
    "loss": Sample(loss(), LOGITS, LABELS),
    "loss with the blank last": Sample(loss(blank=3), LOGITS, LABELS),
    "loss by times": Sample(loss(norm_by_times=True), LOGITS, LABELS, smooth=False),
    "loss of labels too long": Sample(loss(), LOGITS, tokens([1, 2], [2, 3], [3], [1, 1, 2], dtype="int32")),
    "loss of blank labels": Sample(
        loss(), LOGITS, tokens([1, 0, 2], [0], [0, 0, 3], [2], dtype="int32"), grad=False, smooth=True
    ),
    "loss padded": Sample(loss(), *PADDED),
    "loss padded by times": Sample(loss(norm_by_times=True), *PADDED, smooth=False),
    "1.6 loss padded": Sample(loss(), PADDED[0], JOINED, *PADDED[2:], release="1.6"),
    "kept gradient": Sample(kept_gradient, *PADDED, grad=False, declared=False),
    "decoder": decoded(lambda x: L.ctc_greedy_decoder(x, 0), ragged(PEAKS, [5, 0, 2, 3, 2])),
    "decoder of blanks": decoded(lambda x: L.ctc_greedy_decoder(x, 0), ragged(PEAKS[7:10], [2, 1])),
    "decoder without merging": decoded(unmerged, ragged(PEAKS, [5, 7])),
    "decoder padded": decoded(
        lambda x, length: L.ctc_greedy_decoder(x, 2, length, -7, "named"), PEAKS.reshape(3, 4, 3), ints([4], [0], [3])
    ),
    "distance": distance(L.edit_distance, HEARD, SAID),
    "distance in edits": distance(lambda a, b: L.edit_distance(a, b, False), SAID, HEARD),
    "distance ignoring tokens": distance(lambda a, b: L.edit_distance(a, b, False, [0, 2]), HEARD, SAID),
    "distance padded": distance(
        lambda a, b, *lengths: L.edit_distance(a, b, True, None, *lengths),
        *(ids(3, 6, below=3), ids(3, 4, below=3), ints(6, 0, 3), ints(2, 4, 4)),
    ),
    "distance of blanks": distance(
        lambda x, label: L.edit_distance(L.ctc_greedy_decoder(x, 0), label, False),
        *(ragged(PEAKS[7:10], [2, 1]), tokens([1, 2], [2])),
    ),
}
