"""Partial eigenvalue and singular value decompositions, and a use for them: smaller models."""

from oarlock.linalg._eigenpairs import lobpcg
from oarlock.linalg._factorize import Factorization, factorize_model
from oarlock.linalg._low_rank import pca_lowrank, svd_lowrank

__all__ = ["Factorization", "factorize_model", "lobpcg", "pca_lowrank", "svd_lowrank"]
