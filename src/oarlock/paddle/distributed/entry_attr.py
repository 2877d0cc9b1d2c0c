"""The rules by which a parameter server admits an id to the table of `static.nn.sparse_embedding`."""

from dataclasses import dataclass

from oarlock.errors import ArgumentError


@dataclass
class ProbabilityEntry:
    probability: float

    def __post_init__(self) -> None:
        if not (isinstance(self.probability, float) and 0 < self.probability < 1):
            raise ArgumentError(f"probability must be between 0 and 1, but got {self.probability!r}")


@dataclass
class CountFilterEntry:
    count_filter: int

    def __post_init__(self) -> None:
        if not (isinstance(self.count_filter, int) and self.count_filter >= 0):
            raise ArgumentError(f"count_filter must be an integer of 0 or more, but got {self.count_filter!r}")


@dataclass
class ShowClickEntry:
    show_name: str
    click_name: str
