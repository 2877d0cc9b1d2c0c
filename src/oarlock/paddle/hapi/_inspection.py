"""Running a network once, to watch its layers."""

import contextlib
from collections.abc import Iterator

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.mode import Untraced, in_dygraph_mode
from oarlock.frontend.to_static.translator import ProgramTranslator
from oarlock.ir.defaults import default_main_program, program_guard


@contextlib.contextmanager
def inspecting(net: Layer) -> Iterator[contextlib.ExitStack]:
    """Evaluates, with no gradients and no `to_static`, and in static mode in a copy of the program.

    At the end it restores each layer's mode, and runs the callbacks of the stack.
    """
    with contextlib.ExitStack() as restore, Untraced():
        for layer in net.sublayers(include_self=True):
            restore.callback(setattr, layer, "training", layer.training)
        if net.training:
            restore.callback(net.train)
        translator = ProgramTranslator()
        restore.callback(translator.enable, translator.enable_to_static)
        translator.enable(False)
        if not in_dygraph_mode():
            restore.enter_context(program_guard(default_main_program().clone()))
        net.eval()
        yield restore
