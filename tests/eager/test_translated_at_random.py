"""Random nests of branches, loops and jumps. Each program must give what plain Python gives on numbers."""

import importlib.util
import random

import numpy as np
import pytest

from oarlock.paddle.fluid.dygraph import ProgramTranslator

SIMPLE = ["x = x * 0.5 + y", "x, y = y, x + 1", "k += 1", "y = y - k", "items.append(x)", "x = x + len(items)"]
SIMPLE += ["y = y + items[-1]", "box['a'] = box['a'] + x", "k = k // 2 - 1", "items[0] = y"]
TESTS = ["x > y", "x < 2", "k % 2 == 0", "k > 1 and y < 3", "not x > 0 or k < 0", "len(items) > 2", "False"]
LOOPS = ["for i{} in range(2):", "for i{} in range(int(n)):", "for i{} in (1, 2):", "while count{0} < n:"]


def statements(chance, depth, in_loop):
    for _ in range(chance.randint(1, 3)):
        kind = chance.choice(["simple", "if", "loop"] if depth < 3 else ["simple"])
        if kind == "simple":
            yield chance.choice(SIMPLE)
        elif kind == "if":
            yield f"if {chance.choice(TESTS)}:"
            yield from indented(statements(chance, depth + 1, in_loop))
            yield " " + chance.choice(["pass", "pass", "return x * y", *["break", "continue"] * in_loop])
        else:
            yield from (f"count{depth} = 0", chance.choice(LOOPS).format(depth), f" count{depth} += 1")
            yield from indented(statements(chance, depth + 1, True))
        if kind != "simple" and chance.random() < 0.3:
            yield from ("else:", *indented(statements(chance, depth + 1, in_loop)))


def indented(lines):
    return [f" {line}" for line in lines]


@pytest.mark.parametrize("seed", range(25))
def test_a_program_agrees_with_python(seed, exe, tmp_path):
    start, end = "k, items, box = 0, [x], {'a': y}", "return x + y * k + items[0] + items[-1] + box['a']"
    lines = ["def f(x, y, n):", *indented([start, *statements(random.Random(seed), 1, False), end])]
    (path := tmp_path / "made.py").write_text("\n".join(lines) + "\n")
    spec = importlib.util.spec_from_file_location("made", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))

    main, _, inputs, outputs = ProgramTranslator().get_program(module.f, np.ones(1), np.ones(1), np.ones(1, "int64"))
    for x, y, n in [(0.5, -1, 0), (3, 1, 1), (-2, 4, 3), (1, 2.5, 2)]:
        feed = zip(inputs, (np.array([x], "float64"), np.array([y], "float64"), np.array([n], "int64")))
        (got,) = exe.run(main, {variable.name: array for variable, array in feed}, outputs)
        np.testing.assert_allclose(got, [module.f(x, y, n)], err_msg="\n".join(lines))
