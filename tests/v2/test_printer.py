"""The layer that shows other layers."""

from v2.checks import Case, dense, ids

from oarlock.paddle import v2 as paddle

L = paddle.layer


def test_a_printer_joins_the_networks_that_have_its_inputs(capsys):
    x = dense("x", 2)
    doubled = 2 * x
    assert L.printer([x, doubled]) is None
    L.print(dense("elsewhere", 1))
    case = Case(L.square_error_cost(L.fc(doubled, 2), x), x=[[1, 0.25], [3, 4]])
    for training in (False, True):
        case.run(training)
        assert capsys.readouterr().err == f"layer=x value:\n1 0.25\n3 4\n\nlayer={doubled.name} value:\n2 0.5\n6 8\n\n"


def test_ids_and_sequences_in_a_format(capsys):
    words = ids("w", 9, 2)
    L.printer(words, "<%s> %s")
    Case(L.embedding(words, 2), w=[[[7, 8], [1]], [[2]]]).run()
    assert capsys.readouterr().err == "<ids:\n7 8 1 2\nsequence pos:\n0 3 4\nsub-sequence pos:\n0 2 3 4\n> %s\n"


def test_a_printer_in_a_group_shows_each_step(capsys):
    def step(x):
        L.printer(x, "%s")
        return L.fc(x, 1)

    Case(L.recurrent_group(step, dense("x", 1, 1)), x=[[[5], [6]]]).run()
    assert capsys.readouterr().err == "value:\n5\n\nvalue:\n6\n\n"


def test_a_saved_model_has_no_printer(tmp_path):
    out = L.fc(dense("x", 2), 1)
    L.printer(out)
    paddle.save_inference_model(tmp_path, out, paddle.parameters.create(out))
    assert b"v2_print" not in (tmp_path / "__model__").read_bytes()
