"""`data_norm`'s parameters, which get a batch's summaries in place of gradients."""

from oarlock.frontend.optim.clipping import Pairs
from oarlock.ir.defaults import default_main_program
from oarlock.ir.dispatch import call

_SLOTS = ("BatchSize", "BatchSum", "BatchSquareSum")
_DECAY = 0.9999999  # in the programs of releases that had no attribute for it


def accumulate_summaries(pairs: Pairs) -> Pairs:
    """Adds each summary to its decayed total, as a parameter server would. Returns the pairs that are gradients."""
    program = default_main_program()
    norms = [op for block in program.blocks for op in block.ops if op.type == "data_norm"]
    decays = {op.input(slot)[0]: op.attrs.get("summary_decay_rate", _DECAY) for op in norms for slot in _SLOTS}
    for total, summary in pairs:
        if total.name in decays and summary is not None and total.trainable:
            with program._optimized_guard((total, summary)):
                decayed = call("scale", {"X": total}, {"scale": decays[total.name]})
                call("elementwise_add", {"X": decayed, "Y": summary}, out={"Out": total})
    return [pair for pair in pairs if pair[0].name not in decays]
