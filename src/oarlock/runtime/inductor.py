"""The back end that hands a generated function to `torch.compile`.

Dynamo sees the dense operators. It breaks its graph at the others, which run as they always do: what reads LoD or a
tensor's values, loops, random numbers, taped gradients and the optimizer.
"""

import types
import warnings
from collections.abc import Callable
from typing import Any

import torch

from oarlock.errors import warn
from oarlock.ir.schema import OpDef
from oarlock.kernels import autograd


def _is_dense(definition: OpDef) -> bool:
    """Whether an operator is plain tensor arithmetic, which Inductor can compile. Its precision trait tells."""
    if definition.taped or definition.random or definition.on_rows is definition:
        return False
    if any(slot.name == "Tape" for slot in (*definition.inputs, *definition.outputs)):
        return False
    return _is_dense(definition.forward) if definition.forward else definition.precision in ("low", "widest")


def compile_with_inductor(function: Any) -> Callable[..., list[Any]]:
    if function.has_effects:  # a run that fails is repeated below, and would print or call Python twice
        return function
    hidden = {id(each.kernel) for each in function.definitions if not _is_dense(each)}
    namespace = {
        name: torch.compiler.disable(each) if id(each) in hidden else each
        for name, each in function.__globals__.items()
    }
    copy = types.FunctionType(function.__code__.replace(), namespace, argdefs=function.__defaults__)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # inductor imports parts of torch that are deprecated
        compiled: Callable[..., list[Any]] | None = torch.compile(copy)
    count = function.__code__.co_argcount - 1

    def run(*arguments: Any) -> list[object]:
        nonlocal compiled
        if compiled is None:
            return function(*arguments)
        committed = []

        def commit() -> None:
            committed.append(True)
            for given in arguments[count:]:
                given()

        try:
            # Tracing needs the dispatch layers that a run switches off, and warns of every cache that it looks through.
            with autograd.taped(), torch.no_grad(), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return compiled(*arguments[:count], torch.compiler.disable(commit))
        except Exception as error:
            if committed:
                raise
            cause = str(error).strip().partition("\n")[0]
        results = function(*arguments)  # if the program is at fault, this fails at a line that can be explained
        warn(f"inductor failed on this program, which runs without it from now on: {cause}")
        compiled = None
        return results

    return run
