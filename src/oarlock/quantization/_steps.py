"""The three steps, for a Program or a dygraph Layer."""

from typing import Any

from oarlock.errors import ArgumentError, ArgumentTypeError
from oarlock.ir.program import Program
from oarlock.paddle.fluid import dygraph
from oarlock.quantization import _layers, _programs
from oarlock.quantization._observers import Histogram, MovingAverage
from oarlock.quantization._plan import Settings, plan_layers, plan_sites
from oarlock.runtime.scope import Scope, global_scope


def fuse(model: Any, *, inputs: Any = None, scope: Scope | None = None) -> Any:
    """A float copy for prediction, with batch norms folded into the layers before them. `convert` does this too.

    A Program gives a Program, whose new weights go into the scope. A Layer, with example `inputs`, gives a TracedLayer.
    """
    if _is_layer(model, inputs, scope):
        return _layers.fused(model, inputs)
    return _programs.fused(model, scope or global_scope())


def prepare(
    model: Any,
    *,
    settings: Settings | None = None,
    training: bool = False,
    inputs: Any = None,
    scope: Scope | None = None,
) -> Any:
    """Changes the model in place so that running it observes its activations, and returns it.

    With `training`, it also rounds them and its weights as the int8 model will; prepare a Program before `minimize`.
    `settings` maps a weight's name, a layer's name, an operator type or "*" to an observer, "dynamic", "weights" or
    "float". A Layer needs example `inputs`.
    """
    default = MovingAverage() if training else Histogram()
    if _is_layer(model, inputs, scope):
        _layers.prepare(model, inputs, settings, default, training)
        return model
    layers = plan_layers(model, settings, default, training)
    if training:
        _programs.require_trainable(layers)
    _programs.mark(layers, plan_sites(model, layers), scope or global_scope(), training)
    if not training:
        _programs.record_inputs(model, layers)
    return model


def convert(model: Any, *, scope: Scope | None = None) -> Any:
    """The int8 form of a prepared model, which itself stays as it is.

    A layer that would lose too much on the data that the model was run on is quantized less, unless a setting names it.
    A Program gives a Program, whose new weights go into the scope. A Layer gives a TracedLayer.
    """
    if _is_layer(model, None, scope):
        return _layers.converted(model)
    return _programs.converted(model, scope or global_scope()).program


def _is_layer(model: Any, inputs: Any, scope: Scope | None) -> bool:
    if not isinstance(model, Program | dygraph.Layer):
        advice = ["For a saved model, use quantize_model."] * (isinstance(model, str) or hasattr(model, "__fspath__"))
        raise ArgumentTypeError(f"expected a Program or a Layer, but got {type(model).__name__}", *advice)
    if (inputs if isinstance(model, Program) else scope) is not None:
        raise ArgumentError("inputs is only for a Layer, and scope only for a Program")
    return not isinstance(model, Program)
