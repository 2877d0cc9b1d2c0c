"""English and German captions."""

from oarlock.frontend.layers.common import choice
from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset.wmt16 import DATA_MD5, DATA_URL, commonest_words, numbered_pairs
from oarlock.paddle.text.datasets._samples import Translations, require_positive
from oarlock.storage.archives import tar_files


class WMT16(Translations):
    """A sample is the ids of <s> source <e>, of <s> target, and of target <e>. `lang` is the source's language.

    Differs: The target's vocabulary is counted in its own language. Paddle counts the source's words for both, so
    that nearly every target word is <unk>. It also ignores the `reverse` of `get_dict`.
    """

    _source, _modes = (DATA_URL, "wmt16", DATA_MD5), ("train", "test", "val")

    def __init__(
        self,
        data_file: PathLike | None = None,
        mode: str = "train",
        src_dict_size: int = -1,
        trg_dict_size: int = -1,
        lang: str = "en",
        download: bool = True,
    ) -> None:
        require_positive(src_dict_size=src_dict_size, trg_dict_size=trg_dict_size)
        self.lang, column = choice("lang", lang, "en", "de"), int(lang == "de")
        super().__init__(data_file, mode, download)
        corpus, training = tar_files(self.data_file, f"wmt16/{self.mode}", "wmt16/train")
        self.src_dict_size, self.trg_dict_size = src_dict_size, trg_dict_size
        self._words = (
            commonest_words(training, column, src_dict_size),
            commonest_words(training, 1 - column, trg_dict_size),
        )
        self.src_dict, self.trg_dict = ({word: at for at, word in enumerate(words)} for words in self._words)
        self._keep(numbered_pairs(corpus, column, self.src_dict, self.trg_dict))

    def get_dict(self, lang: str, reverse: bool = False) -> dict[str, int] | dict[int, str]:
        """A language's vocabulary, from words to ids, or with `reverse` from ids to words."""
        side = choice("lang", lang, "en", "de") != self.lang
        return dict(enumerate(self._words[side])) if reverse else (self.src_dict, self.trg_dict)[side]
