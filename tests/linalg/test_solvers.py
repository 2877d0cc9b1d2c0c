"""The solvers, against spectra that are known by construction and against LAPACK."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
import torch
from numpy.testing import assert_allclose

from oarlock import errors
from oarlock.linalg import lobpcg, pca_lowrank, svd_lowrank
from oarlock.paddle import fluid


def orthonormal(rows, columns, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((rows, columns)))[0]


def with_spectrum(values, seed=0):
    turn = orthonormal(len(values), len(values), seed)
    return turn * values @ turn.T


def laplacian(size):
    return scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (size, size), format="csc")


SPECTRA = {
    "even": np.arange(1.0, 81),
    "indefinite": np.linspace(-5, 3, 80),
    "repeated": np.repeat(np.arange(1.0, 21), 4),
    "singular": np.r_[np.zeros(78), 1, 2],
    "tiny": np.arange(1.0, 81) * 1e-12,
    "too small to iterate": np.arange(1.0, 7),
}


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("kind", SPECTRA)
def test_known_spectra(kind, largest):
    spectrum = SPECTRA[kind]
    a, scale = with_spectrum(spectrum), abs(spectrum).max()
    values, vectors = lobpcg(a, 5, largest=largest)
    assert_allclose(values, spectrum[::-1][:5] if largest else spectrum[:5], atol=1e-11 * scale)
    assert_allclose(a @ vectors, vectors * values, atol=1e-7 * scale)
    assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-11)


def test_a_batch_of_generalized_problems_matches_lapack():
    a = np.stack([with_spectrum(SPECTRA["indefinite"], seed) for seed in (1, 2)])
    b = with_spectrum(np.linspace(1, 30, 80), 3)
    values, vectors = lobpcg(a, 3, b)
    for each, found, columns in zip(a, values, vectors, strict=True):
        expected, directions = scipy.linalg.eigh(each, b)
        assert_allclose(found, expected[:-4:-1], 1e-10)
        assert_allclose(abs(columns.T @ b @ directions[:, :-4:-1]), np.eye(3), atol=1e-5)


def test_five_eigenpairs_of_a_sparse_matrix_with_100_000_rows():
    size = 100_000  # dense, it would take 80 GB
    a = laplacian(size)
    values, vectors = lobpcg(a, 5, iK=scipy.sparse.linalg.splu(a).solve, tol=1e-13, largest=False)
    angles = np.arange(1, 6) * np.pi / (size + 1)
    assert_allclose(values, 4 * np.sin(angles / 2) ** 2, 1e-6)
    waves = np.sin(np.arange(1, size + 1)[:, None] * angles) * np.sqrt(2 / (size + 1))
    assert_allclose(abs(waves.T @ vectors), np.eye(5), atol=1e-3)


def test_functions_and_linear_operators():
    diagonal = np.arange(1.0, 101)[:, None]
    start = np.ones((100, 2))  # the same guess twice
    assert_allclose(lobpcg(lambda x: diagonal * x, B=lambda x: 2 * x, X=start)[0], [50, 49.5])
    assert (start == 1).all()
    assert_allclose(lobpcg(scipy.sparse.linalg.aslinearoperator(np.diag(diagonal[:, 0])))[0], [100])


def test_it_says_when_it_has_not_converged():
    with pytest.warns(UserWarning, match="not converged for 2 of 2 eigenpairs within 3 steps") as caught:
        lobpcg(laplacian(500), 2, niter=3, largest=False)
    assert caught[0].filename == __file__
    with pytest.raises(errors.RunError, match="within 1000 steps"):
        lobpcg(laplacian(50), 1, tol=1e-30)


def test_good_guesses_need_no_steps():
    a = laplacian(300)
    values, vectors = np.linalg.eigh(a.toarray())
    assert_allclose(lobpcg(a, X=vectors[:, :2], niter=1, largest=False)[0], values[:2])


def test_eager_tensors_give_eager_tensors():
    array = with_spectrum(2.0 ** -np.arange(40)).astype("float32")
    with fluid.dygraph.guard():
        a, start = map(fluid.dygraph.to_variable, (array, array[:, :2].copy()))
        found = [lobpcg(a, 2)[0], lobpcg(lambda x: fluid.layers.matmul(a, x), X=start)[0], svd_lowrank(a)[1][:2]]
        for values in found:
            assert values.numpy().dtype == "float32"
            assert_allclose(values.numpy(), [1, 0.5], 1e-4)


@pytest.mark.parametrize("shape", [(60, 40), (40, 60)])
@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array, lambda a: np.stack([a, -a])])
def test_svd_lowrank(shape, kind):
    spectrum = 3.0 ** -np.arange(40)
    a = orthonormal(shape[0], 40) * spectrum @ orthonormal(shape[1], 40, 1).T
    u, s, v = svd_lowrank(kind(a), q=10, niter=3)
    assert (u.shape[-2:], v.shape[-2:]) == ((shape[0], 10), (shape[1], 10))
    u, s, v = (u[0], s[1], v[0]) if u.ndim == 3 else (u, s, v)
    assert_allclose(s[:6], spectrum[:6], 1e-10)
    assert np.linalg.norm(a - u * s @ v.T, 2) < 2 * spectrum[10]


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("shape", [(50, 12), (12, 50)])
def test_pca_lowrank(kind, shape):
    samples = orthonormal(shape[0], 3) * [9, 4, 1] @ orthonormal(shape[1], 3, 1).T + 5
    variances, axes = np.linalg.eigh(np.cov(samples.T))
    for _, s, v in (pca_lowrank(kind(samples), 3), svd_lowrank(kind(samples), 3, M=samples.mean(0))):
        assert_allclose(s**2 / (shape[0] - 1), variances[:-4:-1])
        assert_allclose(abs(v.T @ axes[:, :-4:-1]), np.eye(3), atol=1e-8)
    assert_allclose(pca_lowrank(kind(samples), center=False)[1][:4], scipy.linalg.svdvals(samples)[:4])


def test_pca_of_a_sparse_matrix_with_100_000_rows_and_columns():
    size = 100_000
    a = scipy.sparse.diags(np.r_[9.0, 4.0, np.zeros(size - 2)], format="csr")
    assert_allclose(pca_lowrank(a, 2)[1] ** 2 / (size - 1), np.linalg.eigvalsh(np.cov(a[:, :2].toarray().T))[::-1])


def test_results_repeat_and_leave_the_programs_random_numbers_alone():
    a, state = orthonormal(30, 20), torch.get_rng_state()
    assert (svd_lowrank(a)[0] == svd_lowrank(a)[0]).all()
    assert torch.equal(torch.get_rng_state(), state)


EYE = np.eye(30)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: lobpcg(np.triu(EYE + 1)), "needs a symmetric A"),
        (lambda: lobpcg(EYE, B=-EYE), "B must be positive definite"),
        (lambda: lobpcg(EYE, B=0 * EYE), "B must be positive definite"),
        (lambda: lobpcg(EYE[:5]), r"A is \[5, 30\]"),
        (lambda: lobpcg(np.stack([EYE] * 2), B=np.stack([EYE] * 3)), "batches do not match"),
        (lambda: lobpcg(EYE, 31), "k must be an integer from 1 to 30"),
        (lambda: lobpcg(EYE, tol=0), "tol must be a positive"),
        (lambda: lobpcg(lambda x: x), "pass first guesses as X"),
        (lambda: lobpcg(lambda x: x[1:], X=EYE[:, :1]), "must keep the shape"),
        (lambda: lobpcg(EYE * 1j), "real numbers"),
        (lambda: svd_lowrank(EYE * np.nan), "NaN"),
        (lambda: svd_lowrank(EYE[0]), "must be a matrix"),
        (lambda: svd_lowrank(EYE, M=np.ones(7)), "does not fit"),
        (lambda: svd_lowrank(fluid.data("x", [3, 3])), "fetch it first"),
        (lambda: pca_lowrank(EYE, 31), "q must be an integer from 1 to 30"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(errors.OarlockError, match=rf"test_solvers.py:\d+: .*{message}"):
        mistake()
