"""Writes `legacy/release/names.json`: the names that some of Paddle 1.6, 1.8 and 2.4 have and the others lack.

python record_names.py PYTHON_WITH_1_6 PYTHON_WITH_1_8 PYTHON_WITH_2_4
"""

import json
import subprocess
import sys
from pathlib import Path

TABLE = Path(__file__).parents[2] / "src/oarlock/legacy/release/names.json"
LIST_NAMES = """
import importlib, json, pkgutil, paddle
found = []
for suffix in ("", ".device", ".distributed", ".distribution", ".incubate", ".regularizer", ".utils", ".fluid",
               ".fluid.clip", ".fluid.dygraph", ".fluid.dygraph.nn", ".fluid.framework", ".fluid.io", ".fluid.layers",
               ".fluid.optimizer"):
    try:
        module = importlib.import_module("paddle" + suffix)
    except (ImportError, SyntaxError):  # 1.6 has a module in Python 2
        continue
    names = [each[1] for each in pkgutil.iter_modules(getattr(module, "__path__", []))]
    for name, value in vars(module).items():
        is_borrowed = isinstance(value, type(paddle)) and not value.__name__.startswith("paddle.")
        names += [name] * (not is_borrowed)
    found += ["paddle" + suffix + "." + name for name in names if not name.startswith("_") or name.endswith("C_ops")]
print(json.dumps(found))
"""

if __name__ == "__main__":
    outputs = [subprocess.check_output([python], input=LIST_NAMES, text=True) for python in sys.argv[1:]]
    names = {release: set(json.loads(text.splitlines()[-1])) for release, text in zip(("1.6", "1.8", "2.4"), outputs)}
    table = {}
    for name in sorted(set().union(*names.values()) - set.intersection(*names.values())):
        module, _, member = name.rpartition(".")
        group = table.setdefault(" ".join(release for release in names if name in names[release]), {})
        group[module] = f"{group.get(module, '')} {member}".strip()
    TABLE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")
