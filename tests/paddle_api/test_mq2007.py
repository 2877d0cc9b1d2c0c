import numpy as np
import pytest

from oarlock.errors import ArgumentError, FormatError
from oarlock.paddle.dataset import common, mq2007

# A query and a relevance for each document, whose features are its line number, and then 2 to 46.
DOCUMENTS = [(7, 0), (7, 2), (7, 0), (7, 1), (8, 0), (8, 0), (9, 1)]


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path))
    path = tmp_path / "MQ2007/MQ2007/MQ2007/Fold1/train.txt"
    path.parent.mkdir(parents=True)
    rest = " ".join(f"{n}:{n}" for n in range(2, 47))
    path.write_text("".join(f"{y} qid:{q} 1:{n} {rest} #docid = a:b\n" for n, (q, y) in enumerate(DOCUMENTS, 1)))
    return path


def test_pairs_put_the_better_document_first():
    found = [(label.tolist(), left[0], right[0]) for label, left, right in mq2007.train()]
    assert found == [([1], 2, 4), ([1], 2, 1), ([1], 2, 3), ([1], 4, 1), ([1], 4, 3)]


def test_lists_leave_out_a_query_with_nothing_relevant():
    (relevances, features), (last, _) = mq2007.train(format="listwise")
    assert (relevances.tolist(), last.tolist()) == ([[2], [1], [0], [0]], [[1]])
    np.testing.assert_array_equal(features, [[n, *range(2, 47)] for n in (2, 4, 1, 3)])


def test_single_documents_are_all_given():
    found = [(7, 2, 2), (7, 1, 4), (7, 0, 1), (7, 0, 3), (9, 1, 7)]
    assert [(y, x[0]) for y, x in mq2007.train(format="pointwise")] == [each[1:] for each in found]
    assert [(q, y, x[0]) for q, y, x in mq2007.train(format="plain_txt")] == found


def test_missing_features_are_filled_and_queries_shuffled(unpacked):
    unpacked.write_text("".join(f"1 qid:{query} 2:0.5\n" for query in range(30)))
    queries, _, features = zip(*mq2007.train(format="plain_txt", shuffle=True, fill_missing=9))
    assert list(queries) != sorted(queries) == list(range(30))
    assert features[0].tolist() == [9, 0.5, *[9] * 44]


def test_bad_input(unpacked):
    with pytest.raises(ArgumentError, match="format must be one of"):
        next(mq2007.train(format="pairs"))
    unpacked.write_text("\n1 qid:1 47:0.5\n")
    with pytest.raises(FormatError, match="line 2: expected a relevance"):
        next(mq2007.train())
