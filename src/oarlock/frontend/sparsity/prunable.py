"""Which parameters are pruned, and by which function. As in Paddle, their names decide."""

import weakref
from collections.abc import Callable, Iterable

import numpy as np

from oarlock.errors import ArgumentTypeError, warn
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.dygraph.naming import snake_case
from oarlock.frontend.saving.variables import as_program
from oarlock.frontend.sparsity.masks import MaskAlgo, create_mask
from oarlock.ir.defaults import default_main_program
from oarlock.ir.program import Program

__all__ = ["add_supported_layer", "reset_excluded_layers", "set_excluded_layers"]

MASK_SUFFIX = ".asp_mask"

Pruner = Callable[[np.ndarray, int, int, MaskAlgo, str], tuple[np.ndarray, np.ndarray]]


def _along_inputs(weight: np.ndarray, m: int, n: int, algorithm: MaskAlgo, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Prunes along the input axis, which the product or convolution sums over."""
    inputs = {2: 0, 4: 1}.get(weight.ndim)
    if inputs is not None and weight.shape[inputs] < m:
        warn(f"'{name}' stays dense: it has {weight.shape[inputs]} inputs, and the pattern needs {m}")
        return weight, np.ones_like(weight)
    mask = create_mask(weight.T, algorithm, n, m).T
    return weight * mask, mask


supported_layers_and_prune_func_map: dict[str, Pruner] = dict.fromkeys(["conv2d", "fc", "linear"], _along_inputs)
_excluded: weakref.WeakKeyDictionary[Program, list[str]] = weakref.WeakKeyDictionary()


def add_supported_layer(layer: Layer | type[Layer] | str, pruning_func: Pruner | None = None) -> None:
    """Makes a kind of layer prunable.

    `layer` is a Layer, its class, or the name of a kind of layer, of one layer or of a parameter.

    `pruning_func(weight, m, n, mask_algo, param_name)` returns the pruned weight and its mask.
    """
    kind = type(layer) if isinstance(layer, Layer) else layer
    if isinstance(kind, type) and issubclass(kind, Layer):
        kind = snake_case(kind.__name__)
    if not isinstance(kind, str):
        raise ArgumentTypeError(f"layer must be a name, a Layer or a Layer's class, but got {layer!r}")
    if pruning_func is not None and not callable(pruning_func):
        raise ArgumentTypeError(f"pruning_func must be a function, but got {pruning_func!r}")
    supported_layers_and_prune_func_map[kind] = pruning_func or _along_inputs


def set_excluded_layers(param_names: Iterable[str], main_program: Program | None = None) -> None:
    """Leaves dense every parameter whose name contains one of these, so `fc_1` also covers `fc_10.w_0`."""
    names = list(param_names) if isinstance(param_names, Iterable) and not isinstance(param_names, str) else None
    if names is None or not all(isinstance(name, str) for name in names):
        raise ArgumentTypeError(f"param_names must be a list of names, but got {type(param_names).__name__}")
    _excluded.setdefault(as_program(main_program), []).extend(names)


def reset_excluded_layers(main_program: Program | None = None) -> None:
    """Undoes `set_excluded_layers` for a program, by default for all programs."""
    if main_program is None:
        _excluded.clear()
    else:
        _excluded.pop(as_program(main_program), None)


def pruner_of(name: str, program: Program | None = None) -> Pruner | None:
    """Returns the function that prunes this parameter, or None if it stays dense."""
    if name.endswith(MASK_SUFFIX) or any(part in name for part in _excluded.get(program or default_main_program(), ())):
        return None
    layer, role, *_ = *name.split("."), ""
    keys = [name, layer, layer.rpartition("_")[0]] if "w_" in role else [name]
    return next(filter(None, map(supported_layers_and_prune_func_map.get, keys)), None)
