"""Paddle 2's mixed precision in dygraph mode, on `oarlock.autocast`. As in Paddle, it is off on a CPU."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

from oarlock.eager import watch
from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, warn
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.mode import Untraced, current_tracer
from oarlock.frontend.to_static import builder
from oarlock.ir import precision
from oarlock.ir.types import FLOATING, dtype_name

_HALVES = ("float16", "bfloat16")


def is_available(user: str) -> bool:
    """Whether tensors are made on a GPU. If not, it warns that `user` has no effect."""
    if current_tracer(user).device.type != "cpu":
        return True
    with watch.paused():
        warn(f"{user} has no effect on a CPU; oarlock.autocast works there")
    return False


def _choice(argument: str, given: object, choices: Collection[str]) -> str:
    for choice in choices:
        if str(given).lower() == choice.lower():
            return choice
    raise ArgumentError(f"{argument} must be one of {', '.join(choices)}, but got {given!r}")


def _operator_types(names: Collection[str] | None) -> set[str]:
    """From 2.4 on, a list may name an operator by its function, such as `add` or `matmul`."""
    return {
        spelling
        for name in names or ()
        for spelling in (name, f"{name}2", f"{name}_v2", f"elementwise_{name}", f"reduce_{name}")
    }


@contextlib.contextmanager
def auto_cast(
    enable: bool = True,
    custom_white_list: Collection[str] | None = None,
    custom_black_list: Collection[str] | None = None,
    level: str = "O1",
    dtype: str = "float16",
    use_promote: bool = True,
) -> Iterator[None]:
    """On a GPU, runs the block in mixed precision. The lists name operators to run in `dtype`, and in float32.

    Differs: at every level but O0, the other operators follow the policies of `oarlock.autocast`, which are close to
    Paddle's O1, and the widest of an operator's inputs always decides.
    """
    level, dtype = _choice("level", level, ("O0", "OD", "O1", "O2")), _choice("dtype", dtype, _HALVES) if enable else ""
    if both := {*(custom_white_list or ())} & {*(custom_black_list or ())}:
        raise ArgumentError(f"{min(both)} is in both the white list and the black list")
    with contextlib.ExitStack() as stack:
        if builder.current():  # a saved model is a float32 program
            pass
        elif not enable or level == "O0":
            current_tracer("auto_cast")
            stack.enter_context(precision.autocast(enabled=False))
        elif is_available("auto_cast"):
            black = _operator_types(custom_black_list)
            stack.enter_context(precision.autocast(dtype))
            stack.enter_context(precision.forcing(_operator_types(custom_white_list) - black, black))
        yield


class _SaveAs:
    """A state dict's hook. It is a class so that the layer can be pickled."""

    def __init__(self, dtype: str) -> None:
        self._dtype = dtype

    def __call__(self, state: dict[str, VarBase]) -> None:
        with Untraced():
            for key, tensor in state.items():
                if tensor.dtype in FLOATING and self._dtype != dtype_name(tensor.dtype):
                    state[key] = tensor.astype(self._dtype)
                    state[key].name = tensor.name


def decorate(
    models: Layer | list[Layer],
    optimizers: object = None,
    level: str = "O1",
    dtype: str = "float16",
    master_weight: bool | None = None,
    save_dtype: str | None = None,
    master_grad: bool = False,
    excluded_layers: object = None,
) -> Any:
    """Returns the models, and the optimizers if any are given. At level O2, state dicts then hold `save_dtype`.

    Differs: the weights and their gradients stay float32 at O2 too, so they are their own master copies. `auto_cast`
    rounds each weight where an operator uses it.
    """
    current_tracer("decorate")
    if not isinstance(dtype, bool | None):
        _choice("dtype", dtype, _HALVES)
    elif isinstance(master_weight, str):  # before 2.5 there is no `dtype`, and `save_dtype` comes fifth
        save_dtype = master_weight
    if _choice("level", level, ("O1", "O2")) == "O2":
        layers = models if isinstance(models, list) else [models]
        if not all(isinstance(each, Layer) for each in layers):
            raise ArgumentTypeError("models must be a Layer or a list of them")
        if save_dtype is not None:
            hook = _SaveAs(_choice("save_dtype", save_dtype, (*_HALVES, "float32", "float64")))
            for layer in (each for model in layers for each in model.sublayers(include_self=True)):
                layer.register_state_dict_hook(hook)
    return models if optimizers is None else (models, optimizers)
