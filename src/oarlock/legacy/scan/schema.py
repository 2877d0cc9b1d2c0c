"""The structure of what `oarlock scan --json` prints."""

from typing import TypedDict


class Place(TypedDict):
    file: str
    line: int | None


class NameUse(Place):
    guarded: bool


class Flag(Place):
    flag: str


class Library(Place):
    module: str


class NameEntry(TypedDict):
    name: str
    kind: str
    blocks: bool
    note: str
    uses: list[NameUse]


class ModelEntry(TypedDict):
    path: str
    format: str | None
    unsupported: list[str]
    problems: list[str]


class ScriptEntry(TypedDict):
    file: str
    generation: str
    reason: str | None
    command: str
    flags: list[Flag]
    blocked_by: list[str]


class UnreadFile(TypedDict):
    file: str
    reason: str


class Report(TypedDict):
    path: str
    status: int
    python_files: int
    python2_files: list[str]
    generations: dict[str, int]
    names: list[NameEntry]
    models: list[ModelEntry]
    not_installed: list[Library]
    scripts: list[ScriptEntry]
    unread: list[UnreadFile]
    outward_links: list[str]
    notebooks: int
