"""Semantic roles."""

import numpy as np

from oarlock.frontend.loaders.datasets import Dataset
from oarlock.ir.aliases import PathLike
from oarlock.paddle.dataset import common, conll05
from oarlock.paddle.text.datasets._samples import as_arrays


class Conll05st(Dataset):
    """A sample is nine vectors: the words, five around the verb, its lemma, a mark on those five, and the labels.

    Differs: The labels are numbered alphabetically. Paddle's order changes from one process to the next.
    """

    def __init__(
        self,
        data_file: PathLike | None = None,
        word_dict_file: PathLike | None = None,
        verb_dict_file: PathLike | None = None,
        target_dict_file: PathLike | None = None,
        emb_file: PathLike | None = None,
        download: bool = True,
    ) -> None:
        def located(path: PathLike | None, argument: str, url: str, md5: str) -> PathLike:
            return common.given_or_downloaded(path, argument, download, url, "conll05st", md5)

        self.data_file = located(data_file, "data_file", conll05.DATA_URL, conll05.DATA_MD5)
        self.word_dict_file = located(word_dict_file, "word_dict_file", conll05.WORDDICT_URL, conll05.WORDDICT_MD5)
        self.verb_dict_file = located(verb_dict_file, "verb_dict_file", conll05.VERBDICT_URL, conll05.VERBDICT_MD5)
        self.target_dict_file = located(target_dict_file, "target_dict_file", conll05.TRGDICT_URL, conll05.TRGDICT_MD5)
        self.emb_file = located(emb_file, "emb_file", conll05.EMB_URL, conll05.EMB_MD5)
        self.word_dict, self.predicate_dict = map(conll05.load_dict, (self.word_dict_file, self.verb_dict_file))
        self.label_dict = conll05.load_label_dict(self.target_dict_file)
        propositions = list(conll05.corpus_reader(self.data_file, *conll05.TEST_NAMES)())
        self.sentences, self.predicates, self.labels = map(list, list(zip(*propositions)) or [(), (), ()])

    def __getitem__(self, idx: int) -> tuple[np.ndarray, ...]:
        proposition = self.sentences[idx], self.predicates[idx], self.labels[idx]
        return as_arrays(conll05.numbered(proposition, *self.get_dict()))

    def __len__(self) -> int:
        return len(self.sentences)

    def get_dict(self) -> tuple[dict[str, int], dict[str, int], dict[str, int]]:
        """The ids of words, of verbs and of labels."""
        return self.word_dict, self.predicate_dict, self.label_dict

    def get_embedding(self) -> PathLike:
        """The path of a file of trained word vectors."""
        return self.emb_file
