"""The docs say what the code does."""

import inspect
import re
from pathlib import Path

import pytest

from oarlock.ir import schema
from oarlock.paddle import fluid
from oarlock.transforms import pipeline

DOCS = Path(__file__).parents[1] / "docs"


def test_every_layer_is_listed_and_no_other():
    table = (DOCS / "compatibility.md").read_text().partition("In `fluid.layers`:")[2].partition("##")[0]
    public = {name for name, value in vars(fluid.layers).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert set(re.findall(r"`(\w+)`", table)) == public


def test_the_passes_are_listed_in_order():
    table = (DOCS / "architecture.md").read_text().partition("| Pass |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == list(
        dict.fromkeys(each.__name__ for each in pipeline.TUNED)
    )


def test_the_worked_examples(exe, monkeypatch):
    from oarlock.ops import activation
    from oarlock.paddle.fluid.layers import ops
    from oarlock.transforms import fuse

    monkeypatch.setattr(schema, "REGISTRY", dict(schema.REGISTRY))
    examples = (DOCS / "architecture.md").read_text().partition("## Adding an operator")[2]
    names = {**vars(ops), **vars(fuse), **vars(activation)}
    for code in re.findall(r"```python\n(.*?)```", examples, re.DOTALL):
        exec(code, names)
    monkeypatch.setattr(fuse, "_weight_decay", names["merge_scales"])

    x = fluid.layers.data("x", [1], stop_gradient=False)
    out = names["log1p"](x * 2 * 3)
    assert float(exe.run(feed={"x": [[0.5]]}, fetch_list=fluid.gradients(out, x))[0]) == pytest.approx(1.5)
    (plan,) = fluid.default_main_program().compiled.values()
    assert [node.attrs["scale"] for node in plan.graph.nodes if node.type == "scale"] == [6]
