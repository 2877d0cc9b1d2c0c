"""Finding NaNs and infinities, and counting the operators that run in each precision."""

import contextlib
import enum
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn, ParamSpec, TypeVar

import numpy as np

from oarlock.errors import NotFiniteError, UnsupportedError, warn
from oarlock.frontend.mode import current_tracer
from oarlock.ir.types import VarType
from oarlock.ir.variable import Variable
from oarlock.kernels.tensors import var_type
from oarlock.runtime import probes
from oarlock.runtime.nan_check import NanCheck

__all__ = [
    "DebugMode", "TensorCheckerConfig", "check_layer_numerics", "check_numerics", "collect_operator_stats",
    "compare_accuracy", "disable_operator_stats_collection", "disable_tensor_checker",
    "enable_operator_stats_collection", "enable_tensor_checker",
]  # fmt: skip

_P = ParamSpec("_P")
_R = TypeVar("_R")
_COLUMNS = {VarType.FP16: "float16", VarType.BF16: "bfloat16", VarType.FP32: "float32"}


class DebugMode(enum.Enum):
    """The first raises at a NaN or an infinity, and the others warn."""

    CHECK_NAN_INF_AND_ABORT = 0
    CHECK_NAN_INF = 1
    CHECK_ALL_FOR_OVERFLOW = 2
    CHECK_ALL = 3


class TensorCheckerConfig:
    """Which operators `enable_tensor_checker` checks. With `debug_step`, only that range of its calls turn it on.

    Raises: with an `output_dir`, or a mode that reports finite values too.
    """

    def __init__(
        self,
        enable: bool,
        debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT,
        output_dir: str | None = None,
        checked_op_list: Sequence[str] | None = None,
        skipped_op_list: Sequence[str] | None = None,
        debug_step: Sequence[int] | None = None,
        stack_height_limit: int = 1,
    ) -> None:
        if output_dir is not None or debug_mode.value > DebugMode.CHECK_NAN_INF.value:
            raise UnsupportedError("the tensor checker finds only NaNs and infinities, and writes no files")
        self.enable, self.debug_mode, self.debug_step = enable, debug_mode, debug_step
        self.checked_op_list, self.skipped_op_list = checked_op_list, skipped_op_list
        self.current_step_id = 0
        self._check = NanCheck(allows_infinity=False)

    def __call__(self, call: probes.Call, proceed: Callable[[], object]) -> object:
        op_type = call.definition.type.removesuffix("_grad")
        if op_type in (self.skipped_op_list or ()) or op_type not in (self.checked_op_list or [op_type]):
            return proceed()
        result = functools.cache(proceed)  # so that a warning does not run the operator again
        try:
            return self._check(call, result)
        except NotFiniteError as error:
            _report(error, self.debug_mode)
            return result()


def _report(error: NotFiniteError, mode: DebugMode) -> None:
    if mode is DebugMode.CHECK_NAN_INF_AND_ABORT:
        raise error
    warn(error.args[0])


def _remove_probes(kind: type) -> None:
    for probe in [each for each in probes.active if isinstance(each, kind)]:
        probes.switch(probe, False)


def enable_tensor_checker(checker_config: TensorCheckerConfig) -> None:
    disable_tensor_checker()
    steps, step = checker_config.debug_step, checker_config.current_step_id
    checker_config.current_step_id += 1
    if checker_config.enable and (steps is None or steps[0] <= step < steps[1]):
        probes.switch(checker_config, True)


def disable_tensor_checker() -> None:
    _remove_probes(TensorCheckerConfig)


def check_layer_numerics(func: Callable[_P, _R]) -> Callable[_P, _R]:
    """Decorates a `forward` method, so that an operator in it raises if it makes a NaN or an infinity.

    Differs: the layer's backward pass is not checked.
    """

    @functools.wraps(func)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        probes.switch(check := NanCheck(allows_infinity=False), True)
        try:
            return func(*args, **kwargs)
        finally:
            probes.switch(check, False)

    return checked


def check_numerics(
    tensor: Variable, op_type: str, var_name: str, debug_mode: DebugMode = DebugMode.CHECK_NAN_INF_AND_ABORT
) -> tuple[Variable, Variable]:
    """Returns the numbers of NaNs, infinities and zeros, and the largest, smallest and mean values."""
    tracer, values = current_tracer("check_numerics"), tensor.numpy()
    nans, infinities, zeros = counts = [np.isnan(values).sum(), np.isinf(values).sum(), (values == 0).sum()]
    if nans or infinities:
        cause = f"{op_type}: {var_name} has {nans} NaNs, {infinities} infinities and {zeros} zeros"
        _report(NotFiniteError(cause), debug_mode)
    with np.errstate(invalid="ignore"):
        summary = [values.max(), values.min(), values.mean()]
    return tracer.tensor(np.array(counts, "int64")), tracer.tensor(np.array(summary, "float32"))


class _OperatorStats:
    def __init__(self) -> None:
        self._calls: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def __call__(self, call: probes.Call, proceed: Callable[[], object]) -> object:
        first = next((tensor for given in call.inputs for tensor in probes.floats(given)), None)
        column = "other" if first is None else _COLUMNS.get(var_type(first.dtype), "other")
        self._calls[call.definition.type][column] += 1
        return proceed()

    def __str__(self) -> str:
        columns = [*_COLUMNS.values(), "other"]
        rows = [(name, *(calls[each] for each in columns)) for name, calls in sorted(self._calls.items())]
        return "\n".join("{:<40}{:>10}{:>10}{:>10}{:>10}".format(*row) for row in [("operator", *columns), *rows])


def enable_operator_stats_collection() -> None:
    """Starts counting the calls of each operator, by the dtype of its first floating-point input."""
    _remove_probes(_OperatorStats)
    probes.switch(_OperatorStats(), True)


def disable_operator_stats_collection() -> None:
    """Prints the counts."""
    for probe in probes.active:
        if isinstance(probe, _OperatorStats):
            print(probe)
    _remove_probes(_OperatorStats)


@contextlib.contextmanager
def collect_operator_stats() -> Iterator[None]:
    enable_operator_stats_collection()
    try:
        yield
    finally:
        disable_operator_stats_collection()


def compare_accuracy(
    dump_path: str, another_dump_path: str, output_filename: str, loss_scale: float = 1, dump_all_tensors: bool = False
) -> NoReturn:
    """Raises: always, because the tensor checker writes no files to compare."""
    raise UnsupportedError("oarlock has no compare_accuracy, because its tensor checker writes no files")
