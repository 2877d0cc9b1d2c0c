"""Runs the manual's samples.

Each `python` block runs by itself in an empty folder, with `np`, `oarlock`, `paddle`, `fluid` and `layers` at hand. A
comment on the line before it may change that:

    <!-- given: training -->    the function of that name in contexts.py supplies the rest
    <!-- not run: REASON -->

Each `oarlock` command, in a block or in a `--help`, is parsed.
"""

import builtins
import contextlib
import inspect
import re
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner
from manual import contexts

import oarlock
from oarlock import paddle, settings
from oarlock.cli import commands
from oarlock.legacy.release.choice import ProgramAnalysis
from oarlock.runtime import backends

ROOT = Path(__file__).parents[2]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(
    r"^(?:<!-- (?:given: (?P<given>\w+)|not run: (?P<reason>.+)) -->\n)?```(?P<language>\w*)\n(?P<code>(?s:.*?))^```",
    re.MULTILINE,
)
BLOCKS = [
    (page, text.count("\n", 0, found.start("code")), found)
    for page, text in PAGES.items()
    for found in BLOCK.finditer(text)
]
PYTHON = [
    pytest.param(page, line, found, id=f"{page.name}:{line}")
    for page, line, found in BLOCKS
    if found["language"] == "python"
]


def import_with_paddle(name, globals=None, locals=None, fromlist=(), level=0):
    """The real hook cannot be taken out of a process again."""
    if name.partition(".")[0] != "paddle":
        return __import__(name, globals, locals, fromlist, level)
    module = __import__(f"oarlock.{name}", fromlist=fromlist)
    return module if fromlist else paddle


@pytest.mark.parametrize(("page", "line", "block"), PYTHON)
def test_python_sample(page, line, block, tmp_path, monkeypatch):
    script = tmp_path / f"{page.stem}.py"  # the translator reads its source; the lines are numbered as in the page
    script.write_text("\n" * line + block["code"], "utf-8")
    code = compile(script.read_bytes(), script, "exec")
    if block["reason"]:
        return
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(backends, "_backends", dict(backends._backends))
    names = {"np": np, "oarlock": oarlock, "paddle": paddle, "fluid": paddle.fluid, "layers": paddle.fluid.layers}
    names |= {"__name__": "__main__", "__builtins__": vars(builtins) | {"__import__": import_with_paddle}}
    choice = ProgramAnalysis({script: script.read_bytes()}, tmp_path).choice()
    settings.configure(release=choice and choice.release)
    with contextlib.ExitStack() as stack:
        if block["given"]:
            context = getattr(contexts, block["given"])
            names |= (
                stack.enter_context(contextlib.contextmanager(context)())
                if inspect.isgeneratorfunction(context)
                else context()
            )
        elif settings.current().release.starts_eager:
            stack.enter_context(paddle.fluid.dygraph.guard())
        exec(code, names)


def commands_in(text):
    """The words after `oarlock`, with a synopsis's brackets taken off."""
    lines = re.findall(r"(?:^ *(?:\$ )?|&& )oarlock ([^#>&\n]+)", text, re.MULTILINE)
    return [shlex.split(re.sub(r"\[|](\.\.\.)?", "", line)) for line in lines]


def assert_parses(words):
    command = commands.commands[words[0]]
    given, extra, _ = command.make_parser(click.Context(command, **command.context_settings)).parse_args(words[1:])
    assert not extra, words
    for parameter in command.params:
        value = given.get(parameter.name)
        assert isinstance(value, str) or not parameter.required, f"{words} lacks {parameter.name}"
        if isinstance(value, str) and isinstance(parameter.type, (click.Choice, click.IntRange)):
            parameter.type.convert(value, parameter, None)


def test_shell_samples():
    shown = [words for _, _, block in BLOCKS if not block["language"] for words in commands_in(block["code"])]
    assert {words[0] for words in shown} >= {"run", "scan", "export"}
    for words in shown:
        assert_parses(words)


@pytest.mark.parametrize("name", ["", *commands.commands])
def test_help_has_an_example(name):
    shown = CliRunner().invoke(commands, [*name.split(), "--help"]).output
    examples = commands_in(re.search(r"Examples?:\n(.*?)\n\n", shown, re.DOTALL)[1])
    assert examples and all(words[0] == name for words in examples if name)
    for words in examples:
        assert_parses(words)
