"""Prunes a model, and keeps the pruned weights at zero while it trains."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.eager.tensor import VarBase
from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, warn
from oarlock.frontend import layers
from oarlock.frontend.backward import Names
from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.mode import Untraced, current_tracer, in_dygraph_mode
from oarlock.frontend.optim.clipping import Pairs
from oarlock.frontend.parameters.attr import ParamAttr
from oarlock.frontend.parameters.initializers import Constant
from oarlock.frontend.sparsity.masks import MaskAlgo, require_pattern
from oarlock.frontend.sparsity.prunable import MASK_SUFFIX, pruner_of
from oarlock.interrupts import Hold, uninterrupted
from oarlock.ir.defaults import program_guard
from oarlock.ir.dispatch import call
from oarlock.ir.operator import Operator
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.runtime.scope import global_scope

__all__ = ["decorate", "prune_model"]

_ALGORITHMS = {each.name.lower(): each for each in MaskAlgo}


def prune_model(
    model: Layer | Program, n: int = 2, m: int = 4, mask_algo: str = "mask_1d", with_mask: bool = True
) -> dict[str, np.ndarray]:
    """Prunes a Layer's or a Program's weights, and returns their masks by name.

    `with_mask` also hands the masks to the optimizer from `decorate`, which must exist already.

    Differs: It returns the masks of this call only, where Paddle adds those of earlier calls.
    """
    if mask_algo not in _ALGORITHMS:
        raise ArgumentError(f"mask_algo must be one of {', '.join(_ALGORITHMS)}, but got {mask_algo!r}")
    require_pattern(n, m)
    program, parameters = _parameters_of(model)
    masks, changes = {}, []
    for param in parameters:
        if (prune := pruner_of(param.name, program)) is None:
            continue
        weight = np.array(param.numpy() if program is None else param.get_value())
        pruned, mask = (
            np.array(each, weight.dtype) for each in prune(weight, m, n, _ALGORITHMS[mask_algo], param.name)
        )
        if not pruned.shape == mask.shape == weight.shape:
            raise ArgumentError(f"the pruning function must give two arrays of the shape of '{param.name}'")
        masks[param.name] = mask
        changes.append((param, pruned))
        if with_mask:
            changes.append((_existing_mask(param, program), mask))
    if not masks:
        warn("no weight was pruned; only those named like fc_0.w_0 are, unless add_supported_layer names others")
    with Hold() as hold:
        hold.begin()
        for variable, value in changes:
            variable.set_value(value)
    return masks


def _parameters_of(model: Layer | Program) -> tuple[Program | None, Sequence[Variable]]:
    """Returns the model's program (None in dygraph mode) and parameters. A static Layer gives its whole program's."""
    if isinstance(model, Layer):
        if in_dygraph_mode() or not model.parameters():
            return None, model.parameters()
        model = model.parameters()[-1].block.program
    if not isinstance(model, Program):
        raise ArgumentTypeError(f"model must be a Layer or a Program, but got {type(model).__name__}")
    return model, model.global_block().all_parameters()


def _existing_mask(param: Variable, program: Program | None) -> Variable:
    name = param.name + MASK_SUFFIX
    if program is None and hasattr(param, "_sparsity_mask"):
        return param._sparsity_mask
    if program is not None and global_scope().find_var(name) is not None:
        # A clone for testing lacks the mask, though it shares the scope.
        return Program().global_block().create_var(name=name, shape=param.shape, dtype=param.dtype, persistable=True)
    steps = "decorate the optimizer" + ("" if program is None else ", minimize and run the startup program")
    raise ArgumentError(f"'{param.name}' has no mask yet", f"First {steps}; or pass with_mask=False.")


def decorate(optimizer: Any) -> "OptimizerWithSparsityGuarantee":
    """Wraps an optimizer to multiply each prunable weight by its mask after every step. Exclude layers first.

    Differs: In dygraph mode the masked weights go on training, where Paddle 2.4 freezes them after the first step.
    """
    if not hasattr(optimizer, "minimize"):
        raise ArgumentTypeError(f"decorate takes an optimizer, but got {optimizer!r}")
    return OptimizerWithSparsityGuarantee(optimizer)


def _new_mask(param: Variable) -> Variable:
    attr = ParamAttr(param.name + MASK_SUFFIX, Constant(1.0), trainable=False)
    mask = layers.create_parameter(param.shape, param.dtype, attr=attr)
    mask.stop_gradient = True
    return mask


def _apply_mask(param: Variable, mask: Variable) -> None:
    call("elementwise_mul", {"X": param, "Y": mask}, {"axis": -1}, out={"Out": param})


class OptimizerWithSparsityGuarantee:
    """An optimizer that reapplies the masks after each step.

    In dygraph mode a parameter carries its own mask. In a program the mask is a parameter that is not trained.
    """

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = optimizer
        for param in optimizer._parameters() if in_dygraph_mode() else ():
            if pruner_of(param.name) and not hasattr(param, "_sparsity_mask"):
                param._sparsity_mask = current_tracer("decorate").tensor(np.ones_like(param.numpy()))
                param._sparsity_mask.name = param.name + MASK_SUFFIX

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_optimizer"), name)

    @uninterrupted
    def minimize(
        self,
        loss: Variable,
        startup_program: Program | None = None,
        parameter_list: Names | None = None,
        no_grad_set: Names | None = None,
    ) -> tuple[list[Operator], Pairs]:
        updates, pairs = self._optimizer.minimize(loss, startup_program, parameter_list, no_grad_set=no_grad_set)
        if in_dygraph_mode():
            _apply_eager_masks(param for param, _ in pairs)
            return updates, pairs
        program = loss.block.program
        with program_guard(program, startup_program), program._optimized_guard([]):
            for param, _ in pairs:
                if pruner_of(param.name, program):
                    held = program.global_block().vars.get(param.name + MASK_SUFFIX)
                    _apply_mask(param, _new_mask(param) if held is None else held)
        return updates, pairs

    @uninterrupted
    def step(self) -> None:
        current_tracer("step")
        self._optimizer.step()
        _apply_eager_masks(self._optimizer._parameters())

    def _masks(self, user: str) -> dict[str, VarBase]:
        current_tracer(user)
        masks = [each._sparsity_mask for each in self._optimizer._parameters() if hasattr(each, "_sparsity_mask")]
        return {mask.name: mask for mask in masks}

    def state_dict(self) -> dict[str, Any]:
        """Returns the optimizer's state and the masks."""
        return self._masks("state_dict") | self._optimizer.state_dict()

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        masks = self._masks("set_state_dict")
        for name, mask in masks.items():
            if name not in state_dict or tuple(state_dict[name].shape) != tuple(mask.shape):
                raise MismatchError(f"the state has no '{name}' of the shape {list(mask.shape)}")
        self._optimizer.set_dict({name: value for name, value in state_dict.items() if not name.endswith(MASK_SUFFIX)})
        for name, mask in masks.items():
            mask.set_value(np.array(state_dict[name], mask.numpy().dtype))

    set_dict = set_state_dict


def _apply_eager_masks(parameters: Iterable[Variable]) -> None:
    with Untraced():
        for param in parameters:
            if hasattr(param, "_sparsity_mask"):
                _apply_mask(param, param._sparsity_mask)
