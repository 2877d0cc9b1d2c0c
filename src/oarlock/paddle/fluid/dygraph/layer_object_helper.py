"""`LayerObjectHelper`, the `_helper` of a dygraph layer."""

# ruff: noqa: F401

from oarlock.frontend.parameters.helper_base import LayerHelperBase
from oarlock.frontend.parameters.object_helper import LayerObjectHelper
