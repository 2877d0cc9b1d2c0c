"""Labelled recordings, divided into folds. Fold number `split` is for testing, and the others are for training."""

import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from oarlock.errors import ArgumentError, FormatError
from oarlock.frontend.layers.common import choice
from oarlock.frontend.loaders.datasets import Dataset
from oarlock.ir.variable import Variable
from oarlock.paddle import tensor
from oarlock.paddle.audio import backends, features
from oarlock.paddle.dataset import common
from oarlock.paddle.utils.download import get_path_from_url

__all__ = ["ESC50", "TESS"]

_FEATURES = {
    "spectrogram": features.Spectrogram,
    "melspectrogram": features.MelSpectrogram,
    "logmelspectrogram": features.LogMelSpectrogram,
    "mfcc": features.MFCC,
}


class AudioClassificationDataset(Dataset):
    """Gives a file's samples, or the features that the layer for `feat_type` computes with `kwargs`, and its label."""

    def __init__(
        self,
        files: Sequence[str],
        labels: Sequence[int],
        feat_type: str = "raw",
        sample_rate: int | None = None,
        **kwargs: object,
    ) -> None:
        self.files, self.labels, self.sample_rate, self.feat_config = files, labels, sample_rate, kwargs
        self.feat_type = choice("feat_type", feat_type, "raw", *_FEATURES)

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, idx: int) -> tuple[Variable, int]:
        sound, self.sample_rate = backends.load(self.files[idx])
        if layer := _FEATURES.get(self.feat_type):
            rate = {} if layer is features.Spectrogram else {"sr": self.sample_rate}
            sound = layer(**rate, **self.feat_config)(sound)
        return tensor.squeeze(sound, 0), self.labels[idx]


def _unpacked(name: str, archive: Mapping[str, str]) -> Path:
    path = Path(common.DATA_HOME, name)
    if not path.exists():
        get_path_from_url(archive["url"], common.DATA_HOME, archive["md5"])
    return path


def _require_fold(split: int, count: int) -> None:
    if split not in range(1, count + 1):
        raise ArgumentError(f"split must be from 1 to {count}, but got {split!r}")


def _chosen(clips: Sequence[tuple[Path, int, int]], mode: str, split: int) -> tuple[list[str], list[int]]:
    kept = [(path, label) for path, label, fold in clips if (fold != split) == (mode == "train")]
    return [str(path) for path, _ in kept], [label for _, label in kept]


class ESC50(AudioClassificationDataset):
    """2,000 clips of everyday sounds, in 50 classes and five folds. `label_list` has the names in its own table."""

    archive: Mapping[str, str] = {
        "url": "https://paddleaudio.bj.bcebos.com/datasets/ESC-50-master.zip",
        "md5": "7771e4b9d86d0945acce719c7a59305a",
    }

    def __init__(
        self,
        mode: str = "train",
        split: int = 1,
        feat_type: str = "raw",
        archive: Mapping[str, str] | None = None,
        **kwargs: int,
    ) -> None:
        _require_fold(split, 5)
        table = _unpacked("ESC-50-master/meta/esc50.csv", archive or self.archive)
        folder = _unpacked("ESC-50-master/audio", archive or self.archive)
        try:
            rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
            clips = [(folder / row["filename"], int(row["target"]), int(row["fold"])) for row in rows]
            names = {int(row["target"]): row["category"] for row in rows}
        except (KeyError, TypeError, ValueError) as error:
            raise FormatError(f"{table} needs a filename, fold, target and category in each row: {error}") from None
        self.label_list = [names.get(label, "") for label in range(max(names, default=-1) + 1)]
        files, labels = _chosen(clips, mode, split)
        super().__init__(files, labels, feat_type, **kwargs)


class TESS(AudioClassificationDataset):
    """2,800 words, each spoken with one of seven emotions.

    Differs: files are dealt to the folds in the order of their names, and not in the file system's.
    """

    archive: Mapping[str, str] = {
        "url": "https://bj.bcebos.com/paddleaudio/datasets/TESS_Toronto_emotional_speech_set.zip",
        "md5": "1465311b24d1de704c4c63e4ccc470c7",
    }
    label_list: ClassVar = ["angry", "disgust", "fear", "happy", "neutral", "ps", "sad"]

    def __init__(
        self,
        mode: str = "train",
        n_folds: int = 5,
        split: int = 1,
        feat_type: str = "raw",
        archive: Mapping[str, str] | None = None,
        **kwargs: int,
    ) -> None:
        _require_fold(split, n_folds)
        paths = sorted(_unpacked("TESS_Toronto_emotional_speech_set", archive or self.archive).rglob("[!.]*.wav"))
        clips = [(path, self._label(path), at % n_folds + 1) for at, path in enumerate(paths)]
        files, labels = _chosen(clips, mode, split)
        super().__init__(files, labels, feat_type, **kwargs)

    def _label(self, path: Path) -> int:
        if (emotion := path.stem.rpartition("_")[2]) not in self.label_list:
            raise FormatError(f"the name of {path} should end in one of {', '.join(self.label_list)}")
        return self.label_list.index(emotion)
