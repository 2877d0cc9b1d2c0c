"""Re-exports `paddle.dataset`. `imdb` and `imikolov` are wrapped, so that their words are text and not bytes."""

import sys

from oarlock.paddle.dataset import cifar, common, conll05, flowers, mnist, movielens, mq2007, uci_housing, wmt14, wmt16
from oarlock.paddle.v2.dataset import imdb, imikolov

__all__ = [
    "cifar", "common", "conll05", "flowers", "imdb", "imikolov", "mnist", "movielens", "mq2007", "uci_housing",
    "wmt14", "wmt16",
]  # fmt: skip

sys.modules.update({f"{__name__}.{name}": globals()[name] for name in __all__})
