"""Named types for the arguments that most layer functions share."""

from collections.abc import Sequence
from typing import TypeAlias

from oarlock.paddle.v2 import activation
from oarlock.paddle.v2.attr import ParamAttr

Activation: TypeAlias = activation.Base
BiasAttr: TypeAlias = ParamAttr | bool | None  # True asks for a bias, False for none, and None leaves it to the layer
ParamAttrs: TypeAlias = (
    ParamAttr | Sequence[ParamAttr | None] | None
)  # one for all of a layer's inputs, or one for each
