"""The layer functions that several API trees use, with fluid's signatures. Fluid's other layers stay in its tree."""

from oarlock.frontend.layers.activations import *
from oarlock.frontend.layers.arithmetic import *
from oarlock.frontend.layers.arrays import *
from oarlock.frontend.layers.branches import *
from oarlock.frontend.layers.cells import *
from oarlock.frontend.layers.convolution import *
from oarlock.frontend.layers.creation import *
from oarlock.frontend.layers.dense import *
from oarlock.frontend.layers.effects import *
from oarlock.frontend.layers.feature_maps import *
from oarlock.frontend.layers.logic import *
from oarlock.frontend.layers.loops import *
from oarlock.frontend.layers.matrices import *
from oarlock.frontend.layers.normalization import *
from oarlock.frontend.layers.pooling import *
from oarlock.frontend.layers.random import *
from oarlock.frontend.layers.recurrent_steps import *
from oarlock.frontend.layers.sampled_losses import *
from oarlock.frontend.layers.shapes import *
from oarlock.frontend.layers.tensors import *
