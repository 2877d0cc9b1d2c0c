"""The layers, a module for each family."""

from oarlock.paddle.v2._layer import LayerOutput
from oarlock.paddle.v2.layer._convolution import *
from oarlock.paddle.v2.layer._costs import *
from oarlock.paddle.v2.layer._data import *
from oarlock.paddle.v2.layer._dense import *
from oarlock.paddle.v2.layer._detection import *
from oarlock.paddle.v2.layer._elementwise import *
from oarlock.paddle.v2.layer._generation import *
from oarlock.paddle.v2.layer._groups import *
from oarlock.paddle.v2.layer._ids import *
from oarlock.paddle.v2.layer._image_norms import *
from oarlock.paddle.v2.layer._image_pools import *
from oarlock.paddle.v2.layer._image_shapes import *
from oarlock.paddle.v2.layer._inspection import *
from oarlock.paddle.v2.layer._mixed import *
from oarlock.paddle.v2.layer._pairs import *
from oarlock.paddle.v2.layer._projections import *
from oarlock.paddle.v2.layer._ranking_costs import *
from oarlock.paddle.v2.layer._recurrent import *
from oarlock.paddle.v2.layer._sampled_costs import *
from oarlock.paddle.v2.layer._sequence_labeling import *
from oarlock.paddle.v2.layer._sequence_pools import *
from oarlock.paddle.v2.layer._sequence_rows import *
from oarlock.paddle.v2.layer._shapes import *
from oarlock.paddle.v2.layer._steps import *
