"""Branches and loops, where 2.5 and later have them."""

from oarlock.frontend.layers.branches import case, switch_case
from oarlock.frontend.layers.loops import While, while_loop
from oarlock.paddle.fluid.layers import Assert, Print, Switch
from oarlock.paddle.static.nn.common import cond

__all__ = ["Assert", "Print", "Switch", "While", "case", "cond", "switch_case", "while_loop"]
