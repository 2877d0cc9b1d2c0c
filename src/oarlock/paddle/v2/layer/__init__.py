"""The layers, a module for each family."""

from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2.layer._costs import *
from oarlock.paddle.v2.layer._data import *
from oarlock.paddle.v2.layer._dense import *
from oarlock.paddle.v2.layer._generation import *
from oarlock.paddle.v2.layer._groups import *
from oarlock.paddle.v2.layer._lookup import *
from oarlock.paddle.v2.layer._mixed import *
from oarlock.paddle.v2.layer._recurrent import *
from oarlock.paddle.v2.layer._steps import *
