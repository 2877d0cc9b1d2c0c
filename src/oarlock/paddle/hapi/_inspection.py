"""Running a network once, to watch its layers."""

import contextlib
from collections.abc import Iterator

from oarlock.frontend.dygraph.layer import Layer
from oarlock.frontend.mode import Untraced
from oarlock.frontend.to_static.translator import ProgramTranslator


@contextlib.contextmanager
def inspecting(net: Layer) -> Iterator[contextlib.ExitStack]:
    """Evaluates, with no gradients and no `to_static`. At the end it restores each layer's mode and runs the stack."""
    with contextlib.ExitStack() as restore, Untraced():
        for layer in net.sublayers(include_self=True):
            restore.callback(setattr, layer, "training", layer.training)
        if net.training:
            restore.callback(net.train)
        translator = ProgramTranslator()
        restore.callback(translator.enable, translator.enable_to_static)
        translator.enable(False)
        net.eval()
        yield restore
