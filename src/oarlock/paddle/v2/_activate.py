"""v2's activations as operators."""

from oarlock.errors import UnsupportedError
from oarlock.ir.dispatch import call
from oarlock.ir.variable import Variable
from oarlock.paddle.v2._layer_value import LayerValue

# For each name: the operator, its attributes, and the bounds of its input.
_ELEMENTWISE: dict[str, tuple[str, dict[str, float], tuple[float, float] | None]] = {
    **{name: (name, {}, None) for name in ("abs", "log", "reciprocal", "relu", "softsign", "sqrt", "square", "tanh")},
    "brelu": ("brelu", {"t_min": 0.0, "t_max": 24.0}, None),
    "exponential": ("exp", {}, None),
    "sigmoid": ("sigmoid", {}, (-40.0, 13.0)),
    "softrelu": ("softplus", {}, (-40.0, 40.0)),
    "stanh": ("stanh", {"scale_a": 2 / 3, "scale_b": 1.7159}, None),
}


def clamped(x: Variable, low: float, high: float, training: bool) -> Variable:
    """Clamps x to keep a result finite. As in v2, the gradient passes through as if nothing had been clamped."""
    return call("v2_clamp" if training else "clip", {"X": x}, {"min": low, "max": high})


def activated(name: str, x: LayerValue, training: bool) -> Variable:
    """Appends the operators for the activation of that name."""
    if name == "softmax":
        return call("softmax", {"X": x.rows})
    if name == "sequence_softmax":
        return call("sequence_softmax", {"X": x.sequences})
    if name not in _ELEMENTWISE:
        raise UnsupportedError(f"there is no activation called {name!r}")
    op_type, attrs, bounds = _ELEMENTWISE[name]
    return call(op_type, {"X": clamped(x.numbers, *bounds, training) if bounds else x.numbers}, attrs)
