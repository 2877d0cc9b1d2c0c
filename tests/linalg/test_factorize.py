"""Factorised models, against NumPy with LAPACK's truncated weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded.harness import rand

from oarlock import errors
from oarlock.linalg import factorize_model
from oarlock.paddle import fluid, static

L = fluid.layers
SPECTRUM = 0.93 ** np.arange(120)
LEFT, _, RIGHT = np.linalg.svd(rand(120, 120).astype("float64"))
ROWS = rand(3, 120)


def truncated(rank):
    return LEFT[:, :rank] * SPECTRUM[:rank] @ RIGHT[:rank]


def least_error(rank):
    return np.linalg.norm(SPECTRUM[rank:]) / np.linalg.norm(SPECTRUM)


def known():
    return fluid.ParamAttr("w", fluid.initializer.NumpyArrayInitializer(truncated(120)))


@pytest.fixture
def save(exe, tmp_path):
    def saved(out, **options):
        exe.run(fluid.default_startup_program())
        fluid.io.save_inference_model(tmp_path / "old", ["x"], [out], exe, **options)
        return tmp_path / "old", tmp_path / "new"

    return saved


def predict(exe, where, x=ROWS, load=fluid.io.load_inference_model, **options):
    with fluid.scope_guard(fluid.Scope()):
        program, _, targets = load(where, exe, **options)
        return exe.run(program, {"x": x}, targets)[0]


@pytest.mark.parametrize("files", [{}, {"model_filename": "model", "params_filename": "params"}])
def test_a_given_rank(save, exe, files, mode):
    old, new = save(L.fc(fluid.data("x", [None, 120]), 120, param_attr=known(), act="tanh"), **files)
    (done,) = factorize_model(old, new, rank=10, min_size=0)
    assert done == ("w", (120, 120), 10, pytest.approx(least_error(10), 1e-5))
    assert_allclose(predict(exe, new, **files), np.tanh(ROWS @ truncated(10)), atol=1e-4)
    assert sum(each.stat().st_size for each in new.iterdir()) < sum(each.stat().st_size for each in old.iterdir()) / 4


@pytest.mark.parametrize("error", [0.5, 0.05])
def test_a_given_error_gets_the_least_rank(save, error):
    (done,) = factorize_model(
        *save(L.fc(fluid.data("x", [None, 120]), 120, param_attr=known())), error=error, min_size=0
    )
    assert least_error(done.rank) <= done.error + 1e-7 and done.error <= error < least_error(done.rank - 1)


def test_a_2x_prefix_with_a_shared_weight_and_more_axes(exe, tmp_path):
    x = fluid.data("x", [None, 3, 120])
    out = L.matmul(L.fc(x, 120, 2, known(), False), fluid.default_main_program().global_block().var("w"))
    exe.run(fluid.default_startup_program())
    static.save_inference_model(tmp_path / "net", [x], [out], exe)
    factorize_model(tmp_path / "net", tmp_path / "new", rank=8, min_size=0)
    found = predict(exe, tmp_path / "new" / "net", ROWS[None], static.load_inference_model)
    assert_allclose(found[0], ROWS @ truncated(8) @ truncated(8), atol=1e-4)


def test_a_weight_in_a_loop_over_sequences(save, exe):
    rnn = L.DynamicRNN()
    x = fluid.data("x", [None, 120], lod_level=1)
    with rnn.block():
        rnn.output(L.fc(rnn.step_input(x), 120, param_attr=known()))
    old, new = save(L.sequence_pool(rnn(), "sum"))
    assert len(factorize_model(old, new, rank=8, min_size=0)) == 1
    found = predict(exe, new, fluid.create_lod_tensor(ROWS, [[1, 2]], fluid.CPUPlace()))
    assert_allclose(found, np.add.reduceat(ROWS @ truncated(8), [0, 1]), atol=1e-4)


@pytest.mark.parametrize(
    ("tied", "options"),
    [(True, {}), (False, {"rank": 60}), (False, {"min_size": 14401}), (False, {"exclude": ["w"]})],
    ids=["has another use", "would not shrink", "small", "excluded"],
)
def test_weights_that_stay_whole(save, exe, tied, options):
    out = L.fc(fluid.data("x", [None, 120]), 120, param_attr=known())
    old, new = save(out + L.reduce_sum(fluid.default_main_program().global_block().var("w")) if tied else out)
    with pytest.warns(UserWarning, match="saved as it was"):
        assert factorize_model(old, new, **{"rank": 4, "min_size": 0, **options}) == []
    assert (predict(exe, new) == predict(exe, old)).all()


def test_mistakes_write_nothing(save, exe, tmp_path):
    old, new = save(L.fc(fluid.data("x", [None, 120]), 120, param_attr=known()))
    fluid.io.save_params(exe, tmp_path / "params")
    for paths, options, message in [
        ((old, new), {}, "either rank or error"),
        ((old, new), {"error": 5}, "between 0 and 1"),
        ((old, new), {"rank": 0}, "at least 1"),
        ((old, new), {"rank": 2, "exclude": ["v"]}, "no weight 'v'"),
        ((old, old), {"rank": 2}, "the original would be lost"),
        ((tmp_path / "params", new), {"rank": 2}, "not an inference model"),
    ]:
        with pytest.raises(errors.OarlockError, match=message):
            factorize_model(*paths, **options)
    (old / "w").write_bytes((old / "w").read_bytes()[:99])
    with pytest.raises(errors.FormatError, match="w"):
        factorize_model(old, new, rank=2)
    assert not new.exists()
