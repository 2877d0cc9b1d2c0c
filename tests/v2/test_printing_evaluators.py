import numpy as np
import pytest
from v2.checks import dense, ids
from v2.evaluating import metrics_of, reading, trainer_for_all_layers

from oarlock.errors import RunError, StorageError, UnsupportedError
from oarlock.paddle import v2 as paddle

E, L = paddle.evaluator, paddle.layer


@pytest.fixture
def shown(capsys):
    return lambda: capsys.readouterr().err.splitlines()


def test_values(shown):
    E.value_printer([dense("x", 2), ids("y", 9, 2)])
    assert metrics_of(x=[[1, 0.5], [2, 3]], y=[[[1], [2, 3]], [[4]]]) == {}
    assert shown() == [
        *("layer=x value:", "1 0.5", "2 3"),
        *("layer=y ids:", "1 2 3 4", "layer=y sequence pos:", "0 3 4", "layer=y sub-sequence pos:", "0 1 3 4"),
    ]


def test_a_batch_is_printed_once(shown):
    x = dense("x", 1)
    E.value_printer(x)
    E.sum(x, "mean")
    seen = []
    trainer_for_all_layers().train(
        **reading({"x": [[1], [2], [6]]}),
        event_handler=lambda event: seen.extend(getattr(event, "metrics", {}).values()),
    )
    assert seen == [1.5, 6, 3]
    assert shown() == ["layer=x value:", "1", "2", "layer=x value:", "6"]


def test_gradients_are_from_before_the_activation(shown):
    x = dense("x", 2)
    h = L.fc(x, 2, paddle.activation.Square(), param_attr=paddle.attr.Param(initializer=lambda _: np.eye(2)))
    same = L.addto(h)
    L.sum_cost(h * 3)
    L.sum_cost(same)
    E.gradient_printer([x, h, same])
    trainer, data = trainer_for_all_layers(), reading({"x": [[1, 2], [3, -1]]})
    trainer.test(**data)
    assert shown() == []
    trainer.train(**data)
    assert shown() == [f"layer={h.name} gradient:", "8 16", "24 -8", f"layer={same.name} gradient:", "1 1", "1 1"]


def test_gradients_inside_a_group_are_refused():
    with pytest.raises(UnsupportedError, match="inside a group"):
        L.recurrent_group(lambda x: E.gradient_printer(L.fc(x, 1)), dense("x", 1, 1))


def test_largest_columns_and_frames(shown):
    E.maxid_printer(dense("x", 3), 2)
    E.maxframe_printer(dense("s", 1, 1), 2)
    metrics_of(x=[[1, 3, 2], [5, 0, 0.5]], s=[[[1], [4], [2]], [[7]]])
    assert shown() == [
        *("layer=x largest columns:", "1 : 3, 2 : 2, ", "0 : 5, 2 : 0.5, "),
        *("layer=s largest frames:", "1 : 4, 2 : 2, total 3 frames", "0 : 7, total 1 frames"),
    ]


def test_errors(shown):
    E.classification_error_printer(dense("x", 2, 1), dense("y", 2, 1), 0.75, "e")
    metrics_of(x=[[[0.6, 0.9], [0.9, 0.6]]], y=[[[0, 1], [0, 1]]])
    assert shown() == ["printer=e classification error:", "0", "2", "printer=e sequence pos:", "0 2"]


def test_text(tmp_path):
    (tmp_path / "words").write_bytes(b"a\nb\n\xe9\n")
    x = ids("x", 3, 1)
    E.seqtext_printer(x, tmp_path / "plain")
    E.seqtext_printer(x, tmp_path / "joined", ids("id", 99), tmp_path / "words", delimited=False)
    E.seqtext_printer(ids("nested", 3, 2), tmp_path / "nested")
    columns = {"x": [[0, 1], [2], [1]], "id": [7, 8, 9], "nested": [[[0], [1, 2]], [[2]], [[1]]]}
    trainer_for_all_layers().train(**reading(columns), num_passes=2, event_handler=lambda e: getattr(e, "metrics", 0))
    assert (tmp_path / "plain").read_bytes() == b"0\t 0 1\n1\t 2\n0\t 1\n"
    assert (tmp_path / "joined").read_bytes() == b"7\tab\n8\t\xe9\n9\tb\n"
    assert (tmp_path / "nested").read_bytes() == b"0\t 0\n\t 1 2\n\n1\t 2\n\n0\t 1\n\n"


def test_text_of_a_beam(tmp_path):
    inputs = [L.StaticInput(dense("p", 3)), L.GeneratedInput(3, "table", 3)]
    beam = L.beam_search(lambda p, word: L.addto([p, word * 0]), inputs, 0, 2, beam_size=2, max_length=1)
    E.seqtext_printer(beam, tmp_path / "beam")
    paddle.trainer.SGD(beam, paddle.parameters.create(beam), paddle.optimizer.Momentum()).test(
        lambda: [[([0.5, 0.25, 0.125],)]]
    )
    assert (tmp_path / "beam").read_text() == "0\n0\t-0.693147\t 0\n1\t-1.38629\t 1\n\n"


def test_a_failure_leaves_the_text_file_alone(tmp_path):
    (tmp_path / "out").write_text("kept")
    E.seqtext_printer(ids("x", 3, 1), tmp_path / "out", dict_file=tmp_path / "words")
    trainer, data = trainer_for_all_layers(), reading({"x": [[0, 2]]})
    with pytest.raises(StorageError, match=r"cannot read .*words"):
        trainer.test(**data)
    (tmp_path / "words").write_text("a\n")
    with pytest.raises(RunError, match="there is no word 2"):
        trainer.test(**data)
    assert (tmp_path / "out").read_text() == "kept"
