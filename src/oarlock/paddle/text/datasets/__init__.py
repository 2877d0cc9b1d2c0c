"""`paddle.text.datasets`. Each reads the files that it is given, or else those of `paddle.dataset`'s cache."""

from oarlock.paddle.text.datasets.conll05 import Conll05st
from oarlock.paddle.text.datasets.imdb import Imdb
from oarlock.paddle.text.datasets.imikolov import Imikolov
from oarlock.paddle.text.datasets.movielens import Movielens
from oarlock.paddle.text.datasets.uci_housing import UCIHousing
from oarlock.paddle.text.datasets.wmt14 import WMT14
from oarlock.paddle.text.datasets.wmt16 import WMT16

__all__ = ["WMT14", "WMT16", "Conll05st", "Imdb", "Imikolov", "Movielens", "UCIHousing"]
