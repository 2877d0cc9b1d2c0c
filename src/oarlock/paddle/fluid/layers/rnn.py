"""The families that 1.8 kept in `layers.rnn`. As there, the function `rnn` hides this module's name."""

from oarlock.frontend.layers.cells import *
from oarlock.frontend.layers.recurrent_steps import *
from oarlock.paddle.fluid.layers._beams import *
from oarlock.paddle.fluid.layers._decoding import *
from oarlock.paddle.fluid.layers._recurrent import *
