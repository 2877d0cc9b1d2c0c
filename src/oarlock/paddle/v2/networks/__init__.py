"""Ready-made combinations of layers, a module for each family."""

from oarlock.paddle.v2.networks._attention import *
from oarlock.paddle.v2.networks._images import *
from oarlock.paddle.v2.networks._recurrent import *
from oarlock.paddle.v2.networks._text import *
