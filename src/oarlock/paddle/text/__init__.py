"""`paddle.text`: data sets of text, and Viterbi decoding."""

from oarlock.paddle.text import datasets
from oarlock.paddle.text.datasets import *
from oarlock.paddle.text.viterbi_decode import ViterbiDecoder, viterbi_decode
