"""Film ratings. A sample is [user, gender, age, job, film, [categories], [title words], [2 * stars - 5]]."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from oarlock.ir.aliases import PathLike, Reader
from oarlock.paddle.dataset import common
from oarlock.storage.archives import zip_lines

__all__ = [
    "age_table",
    "get_movie_title_dict",
    "max_job_id",
    "max_movie_id",
    "max_user_id",
    "movie_categories",
    "movie_info",
    "test",
    "train",
    "user_info",
]

URL, MD5 = "https://dataset.bj.bcebos.com/movielens%2Fml-1m.zip", "c4d9eecfca2ab87c1945afe126590906"

age_table = [1, 18, 25, 35, 45, 50, 56]

# As in Paddle, each is None until the data set is first used.
MOVIE_INFO: Any = None
MOVIE_TITLE_DICT: Any = None
CATEGORIES_DICT: Any = None
USER_INFO: Any = None

_Sample = list[int | list[int] | list[float]]


class MovieInfo:
    def __init__(self, index: int | str, categories: list[str], title: str) -> None:
        self.index, self.categories, self.title = int(index), categories, title

    def value(self) -> list[int | list[int]]:
        return [self.index, *self.ids(CATEGORIES_DICT, MOVIE_TITLE_DICT)]

    def ids(self, categories: Mapping[str, int], words: Mapping[str, int]) -> tuple[list[int], list[int]]:
        """The ids of its categories, and of the words of its title."""
        return [categories[name] for name in self.categories], [words[word] for word in self.title.lower().split()]

    def __repr__(self) -> str:
        return f"<MovieInfo id({self.index}), title({self.title}), categories({self.categories})>"


class UserInfo:
    def __init__(self, index: int | str, gender: str, age: int | str, job_id: int | str) -> None:
        self.index, self.is_male, self.job_id = int(index), gender == "M", int(job_id)
        self.age = age_table.index(int(age))

    def value(self) -> list[int]:
        return [self.index, int(not self.is_male), self.age, self.job_id]

    def __repr__(self) -> str:
        gender = "M" if self.is_male else "F"
        return f"<UserInfo id({self.index}), gender({gender}), age({age_table[self.age]}), job({self.job_id})>"


class Tables(NamedTuple):
    movies: dict[int, MovieInfo]
    users: dict[int, UserInfo]
    title_words: dict[str, int]
    categories: dict[str, int]


def _archive() -> str:
    return common.download(URL, "movielens", MD5)


def _lines(path: PathLike, table: str) -> list[bytes]:
    return list(filter(bytes.strip, zip_lines(path, f"ml-1m/{table}.dat")))


def _records(lines: Iterable[bytes]) -> Iterator[list[str]]:
    return (line.decode("latin1").strip().split("::") for line in lines)


def _numbered(names: Iterable[str]) -> dict[str, int]:
    """Numbers the names in sorted order. Paddle's order changes between runs."""
    return {name: index for index, name in enumerate(sorted(set(names)))}


def read_tables(path: PathLike) -> Tables:
    movies = [
        MovieInfo(index, categories.split("|"), re.sub(r"\(\d+\)$", "", title))
        for index, title, categories in _records(_lines(path, "movies"))
    ]
    return Tables(
        {movie.index: movie for movie in movies},
        {int(fields[0]): UserInfo(*fields[:4]) for fields in _records(_lines(path, "users"))},
        _numbered(word for movie in movies for word in movie.title.lower().split()),
        _numbered(name for movie in movies for name in movie.categories),
    )


def read_ratings(
    path: PathLike, tables: Tables, rand_seed: int | None, test_ratio: float, is_test: bool
) -> Iterator[_Sample]:
    users = {index: user.value() for index, user in tables.users.items()}
    movies = {at: (each.index, *each.ids(tables.categories, tables.title_words)) for at, each in tables.movies.items()}
    lines = _lines(path, "ratings")
    # Paddle seeds NumPy's global generator, where a program's own draws would move ratings between the sets.
    chosen = (np.random.RandomState(rand_seed).random_sample(len(lines)) < test_ratio) == is_test
    for user, movie, stars, _ in _records(itertools.compress(lines, chosen.tolist())):
        index, categories, words = movies[int(movie)]
        yield [*users[int(user)], index, categories.copy(), words.copy(), [float(stars) * 2 - 5]]


def _load_once() -> Tables:
    global MOVIE_INFO, MOVIE_TITLE_DICT, CATEGORIES_DICT, USER_INFO
    if MOVIE_INFO is None:
        MOVIE_INFO, USER_INFO, MOVIE_TITLE_DICT, CATEGORIES_DICT = read_tables(_archive())
    return Tables(MOVIE_INFO, USER_INFO, MOVIE_TITLE_DICT, CATEGORIES_DICT)


def train(*, rand_seed: int | None = 0, test_ratio: float = 0.1, is_test: bool = False) -> Reader[_Sample]:
    """Returns a reader of the training ratings. Each rating goes to the test set with probability `test_ratio`."""
    return lambda: read_ratings(_archive(), _load_once(), rand_seed, test_ratio, is_test)


def test(*, rand_seed: int | None = 0, test_ratio: float = 0.1, is_test: bool = True) -> Reader[_Sample]:
    return train(rand_seed=rand_seed, test_ratio=test_ratio, is_test=is_test)


def movie_info() -> dict[int, MovieInfo]:
    _load_once()
    return MOVIE_INFO


def user_info() -> dict[int, UserInfo]:
    _load_once()
    return USER_INFO


def get_movie_title_dict() -> dict[str, int]:
    _load_once()
    return MOVIE_TITLE_DICT


def movie_categories() -> dict[str, int]:
    _load_once()
    return CATEGORIES_DICT


def max_movie_id() -> int:
    return max(movie_info())


def max_user_id() -> int:
    return max(user_info())


def max_job_id() -> int:
    return max(user.job_id for user in user_info().values())


def fetch() -> None:
    _archive()
