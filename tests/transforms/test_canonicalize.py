"""Paddle's several spellings of an operator become one, and users still hear of the one that they wrote."""

import subprocess
import sys

import numpy as np
import pytest
from recorded.harness import rand

from oarlock.errors import RunError
from oarlock.ir.schema import REGISTRY
from oarlock.paddle import fluid
from oarlock.runtime import probes

L = fluid.layers
SPELLINGS = {name: each for name, each in REGISTRY.items() if each.canonical}


@pytest.mark.parametrize(
    ("canonical", "spellings"),
    [
        ("matrix_product", "mul matmul matmul_v2 bmm"),
        ("conv2d", "depthwise_conv2d"),
        ("reshape2", "reshape"),
        ("lookup", "lookup_table lookup_table_v2"),
        ("interpolate", " ".join(name for name in REGISTRY if "_interp" in name)),
    ],
)
def test_each_family_has_one_operator(canonical, spellings):
    found = {name for name, each in SPELLINGS.items() if each.canonical.definition.type == canonical}
    assert found == set(spellings.split())


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_and_its_gradient_fit_the_canonical_slots(name):
    def slots(definition):
        return [[(slot.name, slot.shape_only) for slot in side] for side in (definition.inputs, definition.outputs)]

    written = SPELLINGS[name]
    canonical = written.canonical.definition
    assert canonical.canonical is None
    assert (slots(written), written.precision) == (slots(canonical), canonical.precision)
    assert slots(written.gradient) == slots(canonical.gradient)


def test_an_error_names_the_users_operator_and_line(exe):
    out = L.matmul(fluid.data("x", [-1, -1]), fluid.data("y", [-1, -1]))
    with pytest.raises(RunError, match=r"(?s)matmul failed: each row of X has 3 values.*out = L\.matmul"):
        exe.run(feed={"x": rand(2, 3), "y": rand(4, 2)}, fetch_list=[out])


def test_a_profile_names_the_users_operators(exe, monkeypatch):
    out = L.fc(L.embedding(fluid.data("ids", [-1, 1], "int64"), [5, 3]) * 2, 2, bias_attr=False)
    exe.run(fluid.default_startup_program())
    monkeypatch.setattr(probes, "active", [probes.Stopwatch(timings := {})])
    exe.run(feed={"ids": np.zeros((2, 1), "int64")}, fetch_list=[out])
    assert set(timings) == {"lookup_table", "scale", "mul"}


def test_mypy_rejects_a_misspelt_trait(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = silent\n"
        "[mypy-torch.*,numpy.*,oarlock.kernels.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    (tmp_path / "cube.py").write_text(
        "from oarlock.ops.define import op\n"
        'op("cube: X -> Out", None, lod="X", layout="keeps")\n'
        'op("cube: X -> Out", None, layuot="keeps")\n'
        'op("cube: X -> Out", None, layout="keep")\n'
    )
    done = subprocess.run([sys.executable, "-m", "mypy", "cube.py"], cwd=tmp_path, capture_output=True, text=True)
    assert [line.split(":")[1] for line in done.stdout.splitlines() if ": error:" in line] == ["3", "4"], done.stdout
