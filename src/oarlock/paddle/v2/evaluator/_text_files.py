"""Writes sequences of ids to a file, as words. Words stay bytes, so a dictionary may have any encoding."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oarlock.errors import ArgumentTypeError, RunError, StorageError
from oarlock.ir.aliases import PathLike
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._evaluation import add_evaluator
from oarlock.paddle.v2._graph import name_for
from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2._layer_value import LayerValue
from oarlock.paddle.v2.evaluator._rows import sequences_in
from oarlock.runtime.lod_tensor import LoDTensor

__all__ = ["seqtext_printer"]


@contextlib.contextmanager
def _explaining_errors(verb: str, path: PathLike | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {verb} {path}: {error.strerror or error}", errno=error.errno) from None


class _Vocabulary(NamedTuple):
    dict_file: PathLike | None
    words: Sequence[bytes]
    gap: bytes

    def of(self, ids: np.ndarray) -> bytes:
        if self.words and (outside := ids[(ids < 0) | (ids >= len(self.words))]).size:
            raise RunError(f"there is no word {outside[0]} in {self.dict_file}, which has {len(self.words)} lines")
        return b"\t" + b"".join(self.gap + (self.words[each] if self.words else b"%d" % each) for each in ids.flat)

    def of_beam(self, ids: np.ndarray, scores: np.ndarray) -> bytes:
        """Formats one sample's beam. In `ids`, each result is its length, its tokens and -1."""
        lines = [b"\n"]
        for rank, score in enumerate(scores):
            if ids.size:
                end = ids.flat[0] + 1
                lines.append(b"%d\t%g%s\n" % (rank, score, self.of(ids[1:end])))
                ids = ids[end + 1 :]
        return b"".join(lines)


class _TextFile:
    def __init__(self, path: PathLike, dict_file: PathLike | None, gap: bytes, has_ids: bool) -> None:
        with _explaining_errors("read", dict_file):
            self._vocabulary = _Vocabulary(
                dict_file, Path(dict_file).read_bytes().splitlines() if dict_file else (), gap
            )
        self._path, self._has_ids, self._mode = path, has_ids, "wb"

    def add(self, *measured: LoDTensor) -> None:
        texts = self._texts(*measured[self._has_ids :])
        numbers = np.array(measured[0]).ravel() if self._has_ids else range(len(texts))
        if len(numbers) != len(texts):
            raise RunError(f"id_input has {len(numbers)} ids, but there are {len(texts)} sequences")
        with _explaining_errors("write", self._path), open(self._path, self._mode) as file:
            file.writelines(b"%d%s\n" % each for each in zip(numbers, texts))
        self._mode = "ab"

    def _texts(self, tokens: LoDTensor, scores: LoDTensor | None = None) -> list[bytes]:
        if scores is not None:
            return list(map(self._vocabulary.of_beam, sequences_in(tokens), np.array(scores)))
        texts, (*outer, _) = list(map(self._vocabulary.of, sequences_in(tokens))), tokens.lod()
        if not outer:
            return texts
        return [b"".join(each + b"\n" for each in texts[start:end]) for start, end in itertools.pairwise(outer[0])]

    def metrics(self, name: str) -> dict[str, float]:
        return {}


def seqtext_printer(
    input: LayerOutput,
    result_file: PathLike,
    id_input: LayerOutput | None = None,
    dict_file: PathLike | None = None,
    delimited: bool | None = None,
    name: str | None = None,
) -> None:
    """Writes sequences of ids to `result_file`, as words if there is a `dict_file`.

    A line is the sample's id, or its position in the batch, then a tab and its words. A beam has a line with a score
    for each result. The evaluator runs only in a network that contains `id_input` too, so pass that in `extra_layers`.

    Differs: Each pass starts the file again, as each test does.
    """
    for path in [result_file, *([dict_file] if dict_file else [])]:
        if not isinstance(path, (str, os.PathLike)):
            raise ArgumentTypeError(f"result_file and dict_file must be paths, but got {path!r}")

    def measure(*values: LayerValue) -> list[Variable]:
        *numbers, x = values
        scores = [] if x.prob is None or input.layer_type == "maxid" else [x.prob]
        return [*(each.labels for each in numbers), x.label_sequences, *scores]

    gap, has_ids = b" " if delimited is None or delimited else b"", id_input is not None
    metric = functools.partial(_TextFile, result_file, dict_file, gap, has_ids)
    inputs = [input] if id_input is None else [id_input, input]
    add_evaluator(name_for(name, "seqtext_printer_evaluator"), inputs, measure, metric, prints=True)
