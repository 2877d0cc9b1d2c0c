"""Weight decay, as a term added to a parameter's gradient."""

from oarlock.frontend.optim.regularizers import (
    L1Decay,
    L1DecayRegularizer,
    L2Decay,
    L2DecayRegularizer,
    append_regularization_ops,
)
from oarlock.frontend.parameters.attr import WeightDecayRegularizer

__all__ = [
    "L1Decay", "L1DecayRegularizer", "L2Decay", "L2DecayRegularizer", "WeightDecayRegularizer",
    "append_regularization_ops",
]  # fmt: skip
