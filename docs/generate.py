"""Writes the list of names in compatibility.md from the code. Run `make docs` after changing the API.

A name's docstring, or a method's, may have paragraphs that start with "Differs:" or "Raises:".
"""

import importlib
import inspect
import re
import textwrap
from pathlib import Path

PAGE = Path(__file__).with_name("compatibility.md")
MARK = "<!-- The rest of this page is written by `make docs`. -->"

NAMESPACES = [
    "fluid",
    "fluid.layers",
    "fluid.nets",
    "fluid.dygraph",
    "fluid.optimizer",
    "fluid.initializer",
    "fluid.regularizer",
    "fluid.clip",
    "fluid.backward",
    "fluid.io",
    "fluid.metrics",
    "fluid.evaluator",
    "fluid.average",
    "fluid.unique_name",
    "fluid.core",
    "fluid.dygraph_grad_clip",
    "nn",
    "nn.functional",
    "nn.initializer",
    "nn.utils",
    "static.sparsity",
    "fluid.contrib.sparsity",
    "jit",
    "reader",
    "compat",
]


def public_names(module):
    """Without `__all__`, all that a package gathers, or a module's own names and those that it takes with `*`."""
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    found = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    found = {name: each for name, each in found.items() if callable(each)}
    if hasattr(module, "__path__"):
        return {name: each for name, each in found.items() if str(each.__module__).startswith("oarlock.")}
    gathered = re.findall(r"^from (\S+) import \*$", inspect.getsource(module), re.MULTILINE)
    return {name: each for name, each in found.items() if each.__module__ in (module.__name__, *gathered)}


def notes_of(value):
    documented = [("", value)]
    if inspect.isclass(value):
        own = [base for base in value.__mro__[:1] if base.__module__.startswith("oarlock.")]
        documented += [(f"`{name}`: ", each) for base in own for name, each in vars(base).items() if callable(each)]
    return [
        f"**{found[1]}:** {prefix}{' '.join(found[2].split())}"
        for prefix, each in documented
        for paragraph in inspect.cleandoc(each.__doc__ or "").split("\n\n")
        if (found := re.fullmatch(r"(Differs|Raises): (.*)", paragraph, re.DOTALL))
    ]


def section(namespace, described):
    module = importlib.import_module(f"oarlock.paddle.{namespace}".rstrip("."))
    title, working, rows = f"paddle.{namespace}".rstrip("."), [], []
    for name, value in sorted(public_names(module).items(), key=lambda item: item[0].lower()):
        notes = notes_of(value) if callable(value) else []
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
