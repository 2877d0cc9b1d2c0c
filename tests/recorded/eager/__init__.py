"""Scenarios in dygraph mode. To record them, from the `tests` folder with each of 1.6.1, 1.8.5, 2.4.2 and 2.6.2:

python -m recorded.record_eager [family ...]
"""

import functools
import importlib
import warnings
from pathlib import Path

import numpy as np

from recorded.harness import fluid

FAMILIES = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
ALL, OLD, NEW = ("1.6", "1.8", "2.4"), ("1.6", "1.8"), ("1.8", "2.4")
D, L = fluid.dygraph, fluid.layers


class Scenarios(dict):
    def add(self, *variants, releases=ALL):
        """Registers a generator of observations, once for each release and variant."""

        def register(function):
            for release in releases:
                for arguments in [(each,) for each in variants] or [()]:
                    name = "-".join([function.__name__, *map(str, arguments), release])
                    self[name] = functools.partial(function, *arguments)
            return function

        return register


def scenarios_of(family):
    return importlib.import_module(f"recorded.eager.{family}").SCENARIOS


def release_of(name):
    return name.rpartition("-")[2]


def is_release(release):
    return importlib.import_module(fluid.__name__.rpartition(".")[0] + ".version").full_version.startswith(release)


def observe(scenario):
    with D.guard(fluid.CPUPlace()), fluid.unique_name.guard(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [plain(each) for each in scenario()]


def plain(seen):
    if isinstance(seen, dict):
        return {key: plain(seen[key]) for key in sorted(seen)}
    if isinstance(seen, (list, tuple)):
        return [plain(each) for each in seen]
    if hasattr(seen, "numpy"):
        return plain(seen.numpy())
    if isinstance(seen, (np.ndarray, np.generic)):
        return plain(seen.tolist())
    if isinstance(seen, complex):
        return plain([seen.real, seen.imag])
    return float(f"{seen:.7g}") if isinstance(seen, float) else seen


def tensor(*values, dtype="float32", constant=False):
    made = D.to_variable(np.array(values, dtype))
    made.stop_gradient = constant
    return made


def parameter(name, array, **attr):
    initializer = fluid.initializer.NumpyArrayInitializer(array)
    return L.create_parameter(list(array.shape), "float32", attr=fluid.ParamAttr(name, initializer, **attr))


def outcome(function):
    """What it gives, or that it raises."""
    try:
        return function()
    except Exception:
        return "raises"
