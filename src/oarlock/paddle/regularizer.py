"""Weight decay, with 2.x's name for the argument."""

from oarlock.frontend.optim import regularizers as _fluid

__all__ = ["L1Decay", "L2Decay"]


class L1Decay(_fluid.L1Decay):
    """Adds coeff * sign(parameter) to the gradient."""

    def __init__(self, coeff: float = 0.0) -> None:
        super().__init__(coeff)


class L2Decay(_fluid.L2Decay):
    """Adds coeff * parameter to the gradient."""

    def __init__(self, coeff: float = 0.0) -> None:
        super().__init__(coeff)
