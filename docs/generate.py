"""Writes the lists in compatibility.md and reference.md from the code, and adds what is new to surface.txt.

Run `make docs` after changing the API. With `--check` it writes nothing, and fails if a list is out of date.

A name's docstring, or a method's, may have paragraphs that start with "Differs:" or "Raises:".
"""

import importlib
import inspect
import re
import sys
import textwrap
from pathlib import Path

import click
import surface

import oarlock
from oarlock.cli import commands
from oarlock.legacy.notes import notes_of

DOCS = Path(__file__).parent
MARK = "<!-- The rest of this page is written by `make docs`. -->"

# Each package, with the modules of it that have names of their own.
PACKAGES = {
    "fluid": (
        "layers nets dygraph optimizer initializer regularizer clip backward io metrics evaluator average profiler "
        "unique_name core dygraph_grad_clip contrib contrib.layers contrib.mixed_precision contrib.sparsity "
        "contrib.slim.quantization"
    ),
    "": "reader compat io metric regularizer linalg inference jit",
    "amp": "debugging",
    "autograd": "",
    "distributed": "fleet fleet.utils",
    "callbacks": "",
    "device": "cuda",
    "hub": "",
    "incubate.nn": "",
    "incubate.optimizer": "",
    "onnx": "",
    "profiler": "",
    "utils": "cpp_extension dlpack download",
    "sysconfig": "",
    "static": "nn amp sparsity",
    "nn": "functional initializer quant utils",
    "optimizer": "lr",
    "audio": "features functional backends datasets",
    "distribution": "",
    "fft": "",
    "geometric": "",
    "signal": "",
    "sparse": "nn nn.functional",
    "vision": "datasets models ops transforms",
    "text": "",
    "v2": (
        "layer networks op activation pooling attr data_type evaluator optimizer parameters trainer event inference "
        "topology data_feeder reader reader.creator image plot"
    ),
}
NAMESPACES = [f"{package}.{name}".strip(".") for package, names in PACKAGES.items() for name in ["", *names.split()]]
# These are described on pages of their own.
ONLY_PINNED = ("paddle.dataset.", "paddle.fluid.incubate.", "paddle.incubate.", "paddle.utils", "paddle.v2.dataset.")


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


def paddle_sections():
    described = {}
    return [section(namespace, described) for namespace in NAMESPACES]


def own_names():
    modules = map(importlib.import_module, ["oarlock", "oarlock.export", "oarlock.linalg", "oarlock.quantization"])
    return {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}


def error_classes():
    found = vars(oarlock.errors).items()
    return {name: each for name, each in found if inspect.isclass(each) and issubclass(each, Exception)}


def table(title, heads, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in [heads, *([cell.replace("|", r"\|") for cell in r] for r in rows)]]
    return "\n".join([title, "", lines[0], "|---" * len(heads) + "|", *lines[1:]])


def summary(value):
    return " ".join(inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0].split())


def command_section(name, command):
    context = click.Context(command)
    usage = " ".join(["oarlock", name, *command.collect_usage_pieces(context)[1:]])
    title = f"### `{usage}`\n\n{summary(command)}"
    shared = commands.commands["run"].params if name == "launch" else ()
    options = [each for each in command.params if isinstance(each, click.Option) and each not in shared]
    rows = [(f"`{each.get_help_record(context)[0]}`", each.help) for each in options]
    return (
        table(title + " It also has the options of `run`." * bool(shared), ["Option", "Meaning"], rows)
        if rows
        else title
    )


def reference_sections():
    calls = [
        (f"`{name}{surface.signature(each) or ''}`", summary(each))
        for name, each in own_names().items()
        if callable(each)
    ]
    errors = [
        (f"`{name}`", ", ".join(f"`{base.__name__}`" for base in each.__bases__), summary(each))
        for name, each in error_classes().items()
    ]
    return [
        table("## Python", ["Call", "What it is"], calls),
        table("## `oarlock.errors`", ["Class", "Extends", "When"], errors),
        "## Commands",
        *(command_section(*each) for each in commands.commands.items()),
    ]


def surface_lines():
    names = {"oarlock.__version__": None, **own_names()}
    names |= {f"oarlock.errors.{name}": each for name, each in error_classes().items()}
    root = Path(oarlock.__file__).with_name("paddle")
    paths = (path.relative_to(root.parent).with_suffix("").parts for path in sorted(root.rglob("*.py")))
    modules = [".".join(parts).removesuffix(".__init__") for parts in paths]
    modules = [name for name in modules if "._" not in name]
    listed = [f"paddle.{each}".rstrip(".") for each in NAMESPACES]
    for title in [*listed, *(name for name in modules if name.startswith(ONLY_PINNED))]:
        found = public_names(importlib.import_module(f"oarlock.{title}"))
        names |= {f"{title}.{name}": each for name, each in sorted(found.items())}
    methods = [f"paddle.Tensor.{name}" for name in surface.tensor_methods() if not name.startswith("_")]
    return {*surface.lines_of(names), *modules, *methods, *surface.command_lines()}


# Only an eager tensor has these, but a function's signature cannot say in which mode it will be called.
EAGER_MEMBERS = """\
    @property
    def grad(self) -> Variable | None: ...
    def backward(
        self, backward_strategy: object = None, retain_graph: bool = False, grad_tensor: object = None
    ) -> None: ...
    def clear_gradient(self, set_to_zero: bool = True) -> None: ...
    def __float__(self) -> float: ...
    def __int__(self) -> int: ...
    def __len__(self) -> int: ...
"""


def method_types():
    """The stub from which editors and type checkers learn the methods of a tensor."""
    names = sorted(name for name in surface.tensor_methods() if not name.startswith("_"))
    package = "oarlock.paddle.tensor"
    # They cannot follow a computed `__all__`, so each name comes from the module with the shortest list that has it.
    lists = {
        name.removeprefix(f"{package}."): vars(module).get("__all__", ())
        for name, module in sorted(sys.modules.items())
        if name.startswith(f"{package}.")
    }
    homes = {name: home for home in sorted(lists, key=lambda each: -len(lists[each])) for name in lists[home]}
    used = sorted({homes[name] for name in names if name in homes})
    imports = [f"from {package} import {home} as {home}_" for home in used]
    # The others are registered in a table, and are mostly for eager tensors alone.
    members = [f"    {name} = {homes[name]}_.{name}" if name in homes else f"    {name}: Any" for name in names]
    heading = [
        "# Written by `make docs`.",
        "from typing import Any",
        "",
        "from oarlock.ir.variable import Variable",
        *imports,
    ]
    return "\n".join([*heading, "", "class TensorMethods:", *members, EAGER_MEMBERS])


def main(check):
    pages = {"../src/oarlock/paddle/tensor/_method_types.pyi": method_types()}
    for name, sections in {"compatibility.md": paddle_sections(), "reference.md": reference_sections()}.items():
        pages[name] = "\n\n".join([(DOCS / name).read_text("utf-8").partition(MARK)[0] + MARK, *sections]) + "\n"
    pinned = (DOCS / "surface.txt").read_text("utf-8").splitlines()
    if broken := surface.broken(pinned):
        advice = "These lines of docs/surface.txt no longer hold. Delete them only if programs may break:"
        sys.exit("\n  ".join([advice, *broken]))
    if check:
        stale = [name for name, text in pages.items() if text != (DOCS / name).read_text("utf-8")]
        sys.exit(f"Out of date: {', '.join(stale)}. Run `make docs`." if stale else 0)
    # A longer signature takes the place of the one that it has just been seen to honour.
    lines = {line.partition("(")[0]: line for line in [*pinned, *sorted(surface_lines())]}
    pages["surface.txt"] = "".join(f"{lines[key]}\n" for key in sorted(lines))
    for name, text in pages.items():
        (DOCS / name).write_text(text, "utf-8")


if __name__ == "__main__":
    oarlock.configure(release="1.8")  # or the first name of 2.x that is listed would decide
    main(check="--check" in sys.argv)
