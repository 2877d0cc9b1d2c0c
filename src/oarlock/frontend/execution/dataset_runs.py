"""Passes over a dataset: by the executor, or by the user's own loop."""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.frontend import profiler
from oarlock.frontend.execution.compiled_program import CompiledProgram
from oarlock.frontend.loaders.multi_slot import SlotDataset, as_feed, require_dataset
from oarlock.ir.program import Program
from oarlock.ir.variable import Variable
from oarlock.runtime.scope import Scope, global_scope


class FetchHandler:
    """Reports persistable variables during training: `handler` gets the values of `var_dict` every `period_secs`."""

    def __init__(self, var_dict: Mapping[str, Variable] | None = None, period_secs: float = 60) -> None:
        if not isinstance(var_dict, Mapping):
            raise ArgumentTypeError(f"var_dict must map labels to Variables, but got {type(var_dict).__name__}")
        self.var_dict, self.period_secs = var_dict, period_secs

    def handler(self, res_dict: Mapping[str, np.ndarray | None]) -> None:
        print(" ".join(f"{label}[0]: {value[0]}" for label, value in res_dict.items() if value is not None))

    def _report(self, scope: Scope) -> None:
        found = {label: scope.find_var(variable.name) for label, variable in self.var_dict.items()}
        self.handler({label: None if each is None else np.array(each.get_tensor()) for label, each in found.items()})


class DatasetRuns:
    """The executor's methods for datasets."""

    run: Callable[..., Sequence[object]]

    def train_from_dataset(
        self,
        program: Program | CompiledProgram | None = None,
        dataset: SlotDataset | None = None,
        scope: Scope | None = None,
        thread: int = 0,
        debug: bool = False,
        fetch_list: Sequence[Variable] | None = None,
        fetch_info: Sequence[str] | None = None,
        print_period: int = 100,
        fetch_handler: FetchHandler | None = None,
    ) -> None:
        """Runs the program on each batch, and prints `fetch_list` every `print_period`. `debug` prints a profile.

        Differs: the batches run one after another, as with one thread in Paddle, whose threads race on the weights.
        """
        dataset = require_dataset(dataset)
        fetches, labels = list(fetch_list or ()), list(fetch_info or ())
        if len(fetches) != len(labels):
            raise ArgumentError(f"fetch_list has {len(fetches)} variables, but fetch_info has {len(labels)} labels")
        if fetches and print_period < 1:
            raise ArgumentError(f"print_period must be positive, but got {print_period}")
        program, scope = getattr(program, "_program", program), scope or global_scope()
        slots, reported = dataset._slots(), time.monotonic()
        with contextlib.ExitStack() as stack:
            timings = stack.enter_context(profiler.timing()) if debug else {}
            batches = stack.enter_context(contextlib.closing(dataset._batches()))
            for number, batch in enumerate(batches, 1):
                due = fetches if fetches and number % print_period == 0 else []
                for label, value in zip(
                    labels, self.run(program, as_feed(batch, slots), due, scope=scope, return_numpy=False)
                ):
                    print(f"batch {number}: {label} {np.array(value).ravel()}")
                if fetch_handler and time.monotonic() - reported >= fetch_handler.period_secs:
                    FetchHandler._report(fetch_handler, scope)
                    reported = time.monotonic()
        if debug:
            print(profiler.timing_table(timings, "total"))

    infer_from_dataset = train_from_dataset  # as in Paddle on one machine, any optimizer in the program still runs
