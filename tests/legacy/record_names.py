"""Writes `ir/release_names.json`: the names that tell Paddle's releases apart.

python record_names.py PYTHON_WITH_1_6 PYTHON_WITH_1_8 PYTHON_WITH_2_4 PYTHON_WITH_2_6 PYTHON_WITH_3_3
"""

import json
import subprocess
import sys
from pathlib import Path

TABLE = Path(__file__).parents[2] / "src/oarlock/ir/release_names.json"
RELEASES = ("1.6", "1.8", "2.4", "2.6", "3.3")
MODULES = """
. amp audio autograd callbacks device distributed distribution fft framework geometric incubate incubate.nn
incubate.nn.functional inference io jit linalg metric nn nn.functional nn.initializer nn.layer nn.utils optimizer
optimizer.lr regularizer sparse static static.nn tensor utils vision vision.models vision.ops vision.transforms
fluid fluid.clip fluid.dygraph fluid.dygraph.nn fluid.framework fluid.io fluid.layers fluid.optimizer
"""
LIST_NAMES = f"""
import importlib, json, pkgutil, paddle
found = {{}}
for path in [("paddle." + each).rstrip(".") for each in {MODULES.split()}]:
    try:
        module = importlib.import_module(path)
    except (ImportError, SyntaxError):  # 1.6 has a module in Python 2
        continue
    names = [each[1] for each in pkgutil.iter_modules(getattr(module, "__path__", []))]
    declared = names + list(getattr(module, "__all__", []))
    for name, value in vars(module).items():
        is_borrowed = isinstance(value, type(paddle)) and not value.__name__.startswith("paddle.")
        names += [name] * (not is_borrowed)
    public = [name for name in names if not name.startswith("_") or name.endswith("C_ops")]
    found.update((path + "." + name, name in declared) for name in public)
print(json.dumps(found))
"""


def releases_with(name, names):
    """2.6 stands for 2.5 too, which still had most of 2.4's names. 3.3 is listed only where no other has the name.

    A name that 2.6 has by accident of its imports may have been in 2.0 as well, so it says nothing against 2.4.
    """
    found = {release for release in RELEASES if name in names[release] or name == "paddle"}
    found |= {"2.6"} if "2.4" in found else set()
    found |= {"2.4"} if names["2.6"].get(name) is False else set()
    return " ".join(sorted(found - {"3.3"} or found))


if __name__ == "__main__":
    outputs = [subprocess.check_output([python], input=LIST_NAMES, text=True) for python in sys.argv[1:]]
    names = {release: json.loads(text.splitlines()[-1]) for release, text in zip(RELEASES, outputs)}
    table = {}
    for name in sorted(set().union(*names.values())):
        module, _, member = name.rpartition(".")
        if (releases := releases_with(name, names)) != releases_with(module, names):
            group = table.setdefault(releases, {})
            group[module] = f"{group.get(module, '')} {member}".strip()
    TABLE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n")
