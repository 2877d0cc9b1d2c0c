"""Writes the list of names in compatibility.md from the code. Run `make docs` after changing the API.

A name's docstring, or a method's, may have paragraphs that start with "Differs:" or "Raises:".
"""

import importlib
import inspect
import re
import textwrap
from pathlib import Path

from oarlock.legacy.notes import notes_of

PAGE = Path(__file__).with_name("compatibility.md")
MARK = "<!-- The rest of this page is written by `make docs`. -->"

# Each package, with the modules of it that have names of their own.
PACKAGES = {
    "fluid": (
        "layers nets dygraph optimizer initializer regularizer clip backward io metrics evaluator average profiler "
        "unique_name core dygraph_grad_clip contrib contrib.layers contrib.mixed_precision contrib.sparsity"
    ),
    "": "reader compat io metric regularizer linalg device inference jit",
    "distributed": "fleet",
    "static": "nn amp sparsity",
    "nn": "functional initializer utils",
    "optimizer": "lr",
    "v2": (
        "layer networks op activation pooling attr data_type evaluator optimizer parameters trainer event inference "
        "topology data_feeder reader reader.creator image plot"
    ),
}
NAMESPACES = [f"{package}.{name}".strip(".") for package, names in PACKAGES.items() for name in ["", *names.split()]]


def public_names(module):
    """Without `__all__`, all that a package gathers, or a module's own names and those that it takes with `*`."""
    for spread in vars(module).get("_SPREAD", ()):  # the top level takes these names at first use
        for name in importlib.import_module(f"{module.__name__}.{spread}").__all__:
            getattr(module, name)
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    found = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    found = {name: each for name, each in found.items() if callable(each) and each.__module__ != "oarlock.errors"}
    if hasattr(module, "__path__"):
        return {name: each for name, each in found.items() if str(each.__module__).startswith("oarlock.")}
    gathered = re.findall(r"^from (\S+) import \*$", inspect.getsource(module), re.MULTILINE)
    return {name: each for name, each in found.items() if each.__module__ in (module.__name__, *gathered)}


def section(namespace, described):
    module = importlib.import_module(f"oarlock.paddle.{namespace}".rstrip("."))
    title, working, rows = f"paddle.{namespace}".rstrip("."), [], []
    for name, value in sorted(public_names(module).items(), key=lambda item: item[0].lower()):
        notes = [f"**{note.kind}:** {note}" for note in notes_of(value)] if callable(value) else []
        if notes:
            first = described.setdefault(id(value), f"{title}.{name}")
            text = " ".join(notes).replace("|", r"\|") if first == f"{title}.{name}" else f"As `{first}`"
            rows.append(f"| `{name}` | {text} |")
        else:
            working.append(f"`{name}`")
    parts = [f"### {title}", textwrap.fill(", ".join(working), 120)] if working else [f"### {title}"]
    return "\n\n".join([*parts, "\n".join(["| Name | Note |", "|---|---|", *rows])] if rows else parts)


def page():
    described = {}
    sections = [section(namespace, described) for namespace in NAMESPACES]
    return "\n\n".join([PAGE.read_text().partition(MARK)[0] + MARK, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
