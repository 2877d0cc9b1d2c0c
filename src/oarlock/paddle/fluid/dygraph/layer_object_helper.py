"""A layer object's `_helper`. Unlike a layer function's, it is given the arguments at each use."""

# ruff: noqa: F401

from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.frontend.parameters.object_helper import LayerObjectHelper
