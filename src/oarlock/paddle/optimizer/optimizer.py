"""What 2.x adds to fluid's optimizers: `step`, groups of parameters, and schedules that the user advances."""

import functools
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from oarlock.eager import watch
from oarlock.errors import ArgumentError, ArgumentTypeError, MismatchError, RunError, UnsupportedError
from oarlock.frontend.mode import Untraced, current_tracer
from oarlock.frontend.optim.base import Optimizer as FluidOptimizer
from oarlock.frontend.optim.clipping import Pairs, append_gradient_clip_ops
from oarlock.interrupts import uninterrupted
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import current_builder
from oarlock.ir.operator import Operator
from oarlock.ir.types import VarType, dtype_name
from oarlock.ir.variable import Variable
from oarlock.paddle import fluid
from oarlock.paddle.optimizer.lr import LRScheduler
from oarlock.paddle.regularizer import L2Decay

_SCHEDULE = "LR_Scheduler"


class Optimizer(FluidOptimizer):
    """`parameters` may be dicts, each with its `params` and the arguments that differ for them.

    A group's `learning_rate` multiplies the optimizer's. A number for `weight_decay` stands for L2Decay.

    Differs: a parameter keeps its own learning rate and regularizer unless its group gives one. Paddle drops them.

    Raises: with `multi_precision`, for parameters of half precision.
    """

    _fluid: Callable[..., FluidOptimizer] | None = None  # takes the options, and knows the operator's attributes
    _multi_precision = False

    def __init__(
        self,
        learning_rate: Any,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        if isinstance(parameters, (Variable, Mapping)):
            raise ArgumentTypeError(f"parameters must be a list, but got {type(parameters).__name__}")
        listed = None if parameters is None else list(parameters)
        self._param_groups: Any = listed
        self._groups: dict[str, dict[str, Any]] = {}  # by parameter
        if listed and isinstance(listed[0], Mapping):
            self._param_groups = [{**group, "params": _as_list(group["params"])} for group in listed]
            listed = [param for group in self._param_groups for param in group["params"]]
            if len(set(map(id, listed))) < len(listed):
                raise ArgumentError("a parameter may be in only one group")
        first_rate = learning_rate() if isinstance(learning_rate, LRScheduler) else learning_rate
        super().__init__(first_rate, listed, _regularizer(weight_decay), grad_clip, name)
        self._learning_rate = learning_rate
        self._rate_made: float | None = None
        self._options: dict[str, Any] = {}
        self._plans: dict[int, tuple[tuple[Any, ...], FluidOptimizer]] = {}  # by group, with the options it took
        if listed and getattr(listed[0], "dtype", None) == VarType.FP64:
            self._dtype = VarType.FP64
        for group in self._param_groups if listed is not self._param_groups else ():
            self._join(group)

    def _join(self, group: dict[str, Any]) -> None:
        for param in group["params"]:
            self._groups[param.name] = group
            if "learning_rate" in group:
                param.optimize_attr = {**getattr(param, "optimize_attr", {}), "learning_rate": group["learning_rate"]}
            if (decay := self._group_decay(group)) is not None:
                param.regularizer = _regularizer(decay)

    def _group_decay(self, group: Mapping[str, Any]) -> Any:
        """None leaves the parameter's own, or else the optimizer's."""
        return group.get("weight_decay")

    def _hyperparameters(self) -> dict[str, Any]:
        return vars(self).setdefault("_options", {})

    def step(self) -> None:
        """Updates the parameters that `backward` gave a gradient."""
        parameters = [each for each in self._parameters() if not each.stop_gradient]
        pairs = [(each, grad) for each in parameters if (grad := each._grad_ivar()) is not None]
        self._apply(pairs, self._grad_clip or append_gradient_clip_ops)

    def minimize(  # type: ignore[override]
        self, loss: Variable, startup_program: Any = None, parameters: Any = None, no_grad_set: Any = None
    ) -> tuple[list[Operator], Pairs]:
        return super().minimize(loss, startup_program, parameters, no_grad_set)

    def backward(
        self,
        loss: Variable,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
    ) -> Pairs:
        return super().backward(loss, startup_program, parameters, no_grad_set, callbacks)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._parameters():
            parameter.clear_gradient(set_to_zero)

    @uninterrupted
    def _apply(self, pairs: Pairs, clip: Callable[[Pairs], Pairs]) -> list[Operator]:
        """Each group is clipped by itself."""
        by_group: dict[int, Pairs] = {}
        for pair in pairs:
            by_group.setdefault(id(self._groups.get(pair[0].name)), []).append(pair)
        ops = []
        for members in by_group.values():
            own_clip = self._groups.get(members[0][0].name, {}).get("grad_clip", clip)
            ops += super()._apply(members, functools.partial(self._clipped, own_clip or list))
        return ops

    def _clipped(self, clip: Callable[[Pairs], Pairs], pairs: Pairs) -> Pairs:
        return clip(pairs)

    def _create_optimization_pass(self, parameters_and_grads: Pairs) -> list[Operator]:
        """One pass for each set of attributes that the parameters need. They are all of one group."""
        if self._multi_precision and any(p.dtype in (VarType.FP16, VarType.BF16) for p, _ in parameters_and_grads):
            raise UnsupportedError("multi_precision is not supported; keep the parameters in float32 and use autocast")
        if self._fluid is None or not parameters_and_grads:
            return super()._create_optimization_pass(parameters_and_grads)
        group = self._groups.get(parameters_and_grads[0][0].name, {})
        options = {name: group.get(name, default) for name, default in self._options.items()}
        key, (known, plan) = tuple(map(id, options.values())), self._plans.get(id(group or None), ((), None))
        if plan is None or key != tuple(map(id, known)):
            with fluid.unique_name.guard():
                plan = self._fluid(0.0, **options)
            self._plans[id(group or None)] = tuple(options.values()), plan
        by_attrs: dict[tuple[Any, ...], Pairs] = {}
        for pair in parameters_and_grads:
            by_attrs.setdefault(tuple(self._own_attrs(pair[0], group).items()), []).append(pair)
        ops = []
        for own, members in by_attrs.items():
            self._state, self._attrs = plan._state, plan._attrs | dict(own)
            ops += super()._create_optimization_pass(members)
        return ops

    def _own_attrs(self, param: Variable, group: Mapping[str, Any]) -> dict[str, Any]:
        return {}

    def _create_global_learning_rate(self) -> None:
        schedule, program = self._learning_rate, default_main_program()
        builder: Any = current_builder()
        if isinstance(schedule, Variable) or not (builder.is_eager or isinstance(schedule, LRScheduler)):
            super()._create_global_learning_rate()
        elif builder.is_eager:
            if self._rate_made != (rate := self.get_lr()) or program not in self._learning_rate_map:
                dtype = "float64" if self._dtype == VarType.FP64 else "float32"
                self._rate_made, self._learning_rate_map[program] = rate, builder.tensor(np.array([rate], dtype))
        elif program not in self._learning_rate_map:
            name = schedule._var_name = fluid.unique_name.generate("learning_rate")
            self._learning_rate_map[program] = fluid.layers.create_global_var(
                [1], schedule(), self._dtype, True, name=name
            )
            program.rate_schedules[name] = lambda: np.array([schedule()], dtype_name(self._dtype))

    def get_lr(self) -> float:
        watch.interrupt("reads a learning rate")
        return float(self._learning_rate() if isinstance(self._learning_rate, LRScheduler) else self._learning_rate)

    def set_lr(self, value: float) -> None:
        current_tracer("set_lr")
        if not isinstance(value, numbers.Real):
            raise ArgumentTypeError(f"set_lr takes a number, but got {type(value).__name__}")
        if isinstance(self._learning_rate, LRScheduler):
            raise RunError("this optimizer's rate follows a scheduler, so it cannot be set")
        self._learning_rate = float(value)

    def state_dict(self) -> dict[str, Any]:
        if current_builder().is_eager:
            state = super().state_dict()
        else:
            state = {each.name: each for by_param in self._accumulators.values() for each in by_param.values()}
        if isinstance(self._learning_rate, LRScheduler):
            state[_SCHEDULE] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        scheduled = isinstance(self._learning_rate, LRScheduler)
        if scheduled and isinstance(state_dict, Mapping) and _SCHEDULE not in state_dict:
            raise MismatchError(f"the state has no '{_SCHEDULE}', so it was not saved with a scheduler")
        with Untraced():
            super().set_dict(state_dict)
        if scheduled:
            self._learning_rate.set_state_dict(state_dict[_SCHEDULE])

    set_dict = set_state_dict


def _as_list(params: Any) -> list[Variable]:
    return [params] if isinstance(params, Variable) else list(params)


def _regularizer(weight_decay: Any) -> Any:
    return L2Decay(float(weight_decay)) if isinstance(weight_decay, numbers.Real) else weight_decay
