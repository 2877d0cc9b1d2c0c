"""French and English sentences."""

from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.wmt14 import MD5_TRAIN, URL_TRAIN, read_dictionaries, reader_creator
from oarlock.paddle.text.datasets._samples import Translations, require_positive


class WMT14(Translations):
    """A sample is the ids of <s> source <e>, of <s> target, and of target <e>. Sentences of over 80 are left out."""

    _source, _modes = (URL_TRAIN, "wmt14", MD5_TRAIN), ("train", "test", "gen")

    def __init__(
        self, data_file: PathLike | None = None, mode: str = "train", dict_size: int = -1, download: bool = True
    ) -> None:
        require_positive(dict_size=dict_size)
        super().__init__(data_file, mode, download)
        self.dict_size = dict_size
        self.src_dict, self.trg_dict = read_dictionaries(self.data_file, dict_size)
        self._keep(reader_creator(self.data_file, f"{self.mode}/{self.mode}", dict_size)())

    def get_dict(self, reverse: bool = False) -> tuple[dict[str, int] | dict[int, str], ...]:
        """The source and target vocabularies. With `reverse` they map ids to words."""
        both = self.src_dict, self.trg_dict
        return tuple({at: word for word, at in ids.items()} for ids in both) if reverse else both
