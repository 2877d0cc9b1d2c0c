"""Ready-made combinations of layers, a module for each family."""

from oarlock.paddle.v2.networks._attention import *
from oarlock.paddle.v2.networks._convolution import *
from oarlock.paddle.v2.networks._recurrent import *
