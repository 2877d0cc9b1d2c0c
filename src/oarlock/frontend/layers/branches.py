"""Conditional control flow."""

import contextlib
import functools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from oarlock import settings
from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend.layers.bodies import ControlFlowLayer, body_of, one_boolean, require_callable, static_block
from oarlock.frontend.layers.common import apply
from oarlock.frontend.layers.nests import assert_same_structure, map_structure
from oarlock.frontend.layers.tensors import assign, cast, fill_constant
from oarlock.frontend.parameters.helper import LayerHelper
from oarlock.ir.aliases import Number
from oarlock.ir.block import Block
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import call, current_builder
from oarlock.ir.variable import Variable

__all__ = ["IfElse", "Switch", "case", "cond", "switch_case"]

Branch = Callable[[], object]
_DTYPES = {bool: "bool", int: "int64", float: "float64"}


class ConditionalBlock:
    """Runs its block if its one input is true or, without `is_scalar_condition`, if no input is empty."""

    def __init__(self, inputs: Sequence[Variable], is_scalar_condition: bool = False, name: str | None = None) -> None:
        self.inputs, self.is_scalar_condition = inputs, is_scalar_condition

    def block(self) -> contextlib.AbstractContextManager[Block]:
        return body_of("conditional_block", {"Cond": self.inputs}, {"is_scalar_condition": self.is_scalar_condition})


def _only_if(condition: Variable) -> contextlib.AbstractContextManager[Block]:
    return ConditionalBlock([condition], is_scalar_condition=True).block()


class Switch:
    """Runs the first `case` whose condition is true, or else `default`. A branch stores its results with `assign`."""

    def __init__(self, name: str | None = None) -> None:
        self._unmatched: Variable | None = None

    def __enter__(self) -> "Switch":
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def case(self, condition: Variable) -> contextlib.AbstractContextManager[Block]:
        """Returns a block that runs if `condition` is true and no earlier case's was."""
        earlier, self._unmatched = self._unmatched, call("logical_not", {"X": condition})
        if earlier is None:
            return _only_if(condition)
        self._unmatched = call("logical_and", {"X": earlier, "Y": self._unmatched})
        return _only_if(call("logical_and", {"X": earlier, "Y": condition}))

    def default(self) -> contextlib.AbstractContextManager[Block]:
        if self._unmatched is None:
            raise ArgumentError("a Switch needs a case before its default")
        return _only_if(self._unmatched)


def cond(pred: Variable, true_fn: Branch | None = None, false_fn: Branch | None = None, name: str | None = None) -> Any:
    """Runs `true_fn` or `false_fn`, depending on `pred`, and returns its result.

    A result is None, a number, a Variable, or a nest of them with the same structure in both branches.
    """
    one_boolean("cond", pred)
    require_callable("cond", true_fn=true_fn or cond, false_fn=false_fn or cond)
    if current_builder().is_eager:
        chosen = true_fn if pred.numpy().item() else false_fn
        return chosen and chosen()
    # Taken first, because the true branch may overwrite the condition.
    otherwise, mask = call("logical_not", {"X": pred}), cast(pred, "int32")
    if_true, if_false = _results(pred, true_fn), _results(otherwise, false_fn)
    assert_same_structure(if_true, if_false, check_types=False)

    def select(false: Variable | Number | None, true: Variable | Number | None) -> object:
        if (false is None) != (true is None):
            raise ArgumentError("cond: one function returns None where the other returns a Variable")
        if not isinstance(true, Variable) and type(true) is type(false) and true == false:
            return true
        return select_input([_as_variable(false, true), _as_variable(true, false)], mask)

    return map_structure(select, if_false, if_true)


def _results(condition: Variable, function: Branch | None) -> object:
    """Builds a branch, and copies the Variables that it returns to the enclosing block."""
    if function is None:
        return None
    outer = default_main_program().current_block()
    with _only_if(condition):
        return map_structure(
            lambda x: x if x is None or type(x) in _DTYPES else assign(x, outer.create_var()), function()
        )


def _as_variable(result: Any, other: object) -> Variable:
    """Converts a Python number to a Variable, with the dtype of the other branch's result if that is one."""
    if isinstance(result, Variable):
        return result
    return fill_constant([1], other.dtype if isinstance(other, Variable) else _DTYPES[type(result)], result)


def select_input(inputs: Sequence[Variable], mask: Variable) -> Variable:
    out = apply("select_input", {"X": inputs, "Mask": mask}, Out=static_block().create_var())
    if settings.current().release.merges_branch_shapes:
        first, last = inputs[0].shape, inputs[-1].shape
        out.shape = tuple(a if a == b else -1 for a, b in zip(first, last)) if len(first) == len(last) else last
        out.dtype = inputs[-1].dtype
    return out


def case(
    pred_fn_pairs: Sequence[tuple[Variable, Branch]], default: Branch | None = None, name: str | None = None
) -> Any:
    """Runs the function of the first true condition, or else `default` or the last function, and returns its result."""
    pairs = _pairs("case", pred_fn_pairs)
    if default is None:
        default = pairs.pop()[1]
    return _chain_conds(pairs[::-1], default)


def switch_case(
    branch_index: Variable,
    branch_fns: Mapping[int, Branch] | Sequence[tuple[int, Branch]] | Sequence[Branch],
    default: Branch | None = None,
    name: str | None = None,
) -> Any:
    """Runs the function that `branch_index` selects, and returns its result.

    `branch_fns` is a dict, a list of (index, function) pairs or a list of functions. With no `default`, the function
    with the highest index is the default.
    """
    if not isinstance(branch_index, Variable):
        raise ArgumentTypeError(f"switch_case needs a Variable as its index, but got {type(branch_index).__name__}")
    if isinstance(branch_fns, (list, tuple)) and all(map(callable, branch_fns)):
        pairs = _pairs("switch_case", list(enumerate(branch_fns)))
    else:
        pairs = _pairs("switch_case", list(branch_fns.items()) if isinstance(branch_fns, dict) else branch_fns)
    keys = [key for key, _ in pairs]
    if not all(isinstance(key, numbers.Integral) for key in keys):
        raise ArgumentTypeError(f"switch_case needs an integer for each function, but got {keys}")
    if len(set(keys)) < len(keys):
        raise ArgumentError(f"switch_case has two functions for one index: {keys}")
    if default is None:
        pairs.sort(key=lambda pair: pair[0])
        default = pairs.pop()[1]
    index = cast(branch_index, "int64")
    matches = [call("equal", {"X": index, "Y": fill_constant([1], "int64", key)}) for key, _ in pairs]
    return _chain_conds([(match, function) for match, (_, function) in zip(matches, pairs)], default)


def _pairs(layer: str, given: object) -> list[tuple[Any, Branch]]:
    pairs = list(given) if isinstance(given, (list, tuple)) else []
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in pairs):
        raise ArgumentTypeError(f"{layer} takes a list of pairs that each end in a function, but got {given!r}")
    return pairs


def _chain_conds(innermost_first: Sequence[tuple[Variable, Branch]], default: Branch) -> object:
    """Builds nested `cond`s. The order matters, since it decides the names of the branches' parameters."""
    require_callable("case", default=default)
    for condition, function in innermost_first:
        default = functools.partial(cond, condition, function, default)
    return default()


def split_lod_tensor(input: Variable, mask: Variable, level: int = 0) -> tuple[Variable, Variable]:
    return apply("split_lod_tensor", {"X": input, "Mask": mask}, {"level": level})


def merge_lod_tensor(in_true: Variable, in_false: Variable, x: Variable, mask: Variable, level: int = 0) -> Variable:
    return apply("merge_lod_tensor", {"X": x, "Mask": mask, "InTrue": in_true, "InFalse": in_false}, {"level": level})


class IfElse(ControlFlowLayer):
    """Sends each row or sequence of a batch through one of two blocks, according to a column of Booleans."""

    def __init__(self, cond: Variable, name: str | None = None) -> None:
        self.cond = LayerHelper("ifelse", input=cond, name=name).input()
        self._splits: dict[str, tuple[Variable, Variable]] = {}
        self._results: dict[bool, list[Variable]] = {True: [], False: []}
        self._branch = True

    def true_block(self) -> contextlib.AbstractContextManager[None]:
        return self._block(True)

    def false_block(self) -> contextlib.AbstractContextManager[None]:
        return self._block(False)

    @contextlib.contextmanager
    def _block(self, branch: bool) -> Iterator[None]:
        if self._outer is not None:
            raise ArgumentError("the two blocks of an IfElse cannot be nested")
        self._branch = branch
        with self._open(), ConditionalBlock([self.cond]).block():
            yield
        if not self._results[branch]:
            raise ArgumentError("each block of an IfElse must call output")

    def input(self, x: Variable) -> Variable:
        """Returns the rows of x that go through the current block."""
        with self._in_outer_block("input"):
            if x.name not in self._splits:
                self._splits[x.name] = split_lod_tensor(x, self.cond)
        return self._splits[x.name][not self._branch]

    def output(self, *outs: Variable) -> None:
        outer = self._require_open("output")
        self._results[self._branch] += [assign(each, outer.create_var()) for each in outs]

    def __call__(self, *_: object, **__: object) -> list[Variable]:
        true, false = self._results.values()
        if self._outer is not None or not (true or false):
            raise ArgumentError("an IfElse has a result only after its blocks")
        if not (true and false):
            return true or false
        if len(true) != len(false):
            raise ArgumentError(f"the true block has {len(true)} outputs, but the false one has {len(false)}")
        return [merge_lod_tensor(*pair, self.cond, self.cond) for pair in zip(true, false)]
