"""Readers of public data sets. Nothing is downloaded, and no folder is made, until one is used."""

from oarlock.paddle.dataset import (
    cifar,
    common,
    conll05,
    flowers,
    image,
    imdb,
    imikolov,
    mnist,
    movielens,
    mq2007,
    uci_housing,
    wmt14,
    wmt16,
)

__all__ = [
    "cifar",
    "conll05",
    "flowers",
    "image",
    "imdb",
    "imikolov",
    "mnist",
    "movielens",
    "mq2007",
    "uci_housing",
    "wmt14",
    "wmt16",
]
