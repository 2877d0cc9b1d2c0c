"""Paddle passes no gradient through an LSTM's `Cell`, so finite differences check that one.

In float32, at widths that are multiples of 8, 1.8 loses the gradient inside the cells too. There 1.6 is the reference.
"""

from recorded.harness import Sample, fluid, ragged, rand
from recorded.samples._operators import L


def recurrence(layer, gates, width, states, lengths=([2, 3, 1],), release="1.8", workspace=(), cells=False, **options):
    """`states` gives the width of each initial state, and `workspace` names further outputs to compare.

    With `cells`, the loss depends on the cells too.
    """

    def build(x, *initial):
        outputs = layer(x, dtype=x.dtype, **dict(zip(states, initial)), **options)
        for cell in outputs[1:]:
            cell.stop_gradient = not cells
        block = fluid.default_main_program().global_block()
        extra = [block.var(block.ops[-1].output(slot)[0]) for slot in workspace]
        return [*outputs, *(L.transpose(each, [1, 0]) for each in extra)]  # which drops Paddle's private LoD

    x = ragged(rand(sum(lengths[-1]), gates * width), *lengths)
    initial = [rand(len(lengths[-1]), size, salt=salt) for salt, size in enumerate(states.values())]
    return Sample(build, x, *initial, release=release, grad=not (workspace or cells), smooth=not workspace)


def lstm(width=2, started=False, **options):
    states = {"h_0": width, "c_0": width} if started else {}
    return recurrence(L.dynamic_lstm, 4, width, states, size=4 * width, **options)


def lstmp(width=3, started=False, **options):
    states = {"h_0": 2, "c_0": width} if started else {}
    return recurrence(L.dynamic_lstmp, 4, width, states, size=4 * width, proj_size=2, **options)


def gru(width=2, started=False, **options):
    def layer(x, dtype, **given):
        return [L.dynamic_gru(x, width, **given)]

    return recurrence(layer, 3, width, {"h_0": width} if started else {}, **options)


SAMPLES = {
    "lstm": lstm(),
    "lstm with no peepholes": lstm(use_peepholes=False, name="named"),
    "lstm reversed from a state": lstm(3, True, is_reverse=True),
    "lstm with relu and sigmoid": lstm(candidate_activation="relu", cell_activation="sigmoid"),
    "lstm with tanh gates": lstm(gate_activation="tanh", cell_activation="identity"),
    "lstm with empty sequences": lstm(lengths=([0, 2, 0, 3],)),
    "lstm with its cells": lstm(8, True, cells=True),
    "lstm of width 8 on 1.6": lstm(8, True, release="1.6"),
    "lstm's workspace": lstm(is_reverse=True, workspace=["BatchGate", "BatchCellPreAct"]),
    "lstmp": lstmp(),
    "lstmp reversed from a state": lstmp(3, True, is_reverse=True, use_peepholes=False, proj_activation="identity"),
    "lstmp with clips": lstmp(3, True, cell_clip=0.3, proj_clip=0.05),
    "lstmp with other activations": lstmp(proj_activation="relu", cell_activation="sigmoid"),
    "lstmp with its cells": lstmp(8, True, cells=True, cell_clip=0.3),
    "lstmp of width 8 on 1.6": lstmp(8, True, cell_clip=0.3, release="1.6"),
    "lstmp's workspace": lstmp(workspace=["BatchGate", "BatchCellPreAct", "BatchHidden"]),
    "gru": gru(),
    "gru in origin mode": gru(3, True, origin_mode=True),
    "gru reversed from a state": gru(3, True, is_reverse=True),
    "gru with no bias": gru(bias_attr=False, candidate_activation="relu", gate_activation="tanh"),
    "gru with empty sequences": gru(lengths=([0, 2, 0, 3],)),
    "gru of width 8": gru(8, True, origin_mode=True),
    "gru's workspace": gru(2, True, workspace=["BatchGate", "BatchResetHiddenPrev", "BatchHidden"]),
}
