"""The layer functions that several API trees use, with fluid's signatures. Fluid's other layers stay in its tree."""

from oarlock.frontend.layers.activations import *
from oarlock.frontend.layers.arithmetic import *
from oarlock.frontend.layers.shapes import *
from oarlock.frontend.layers.tensors import *
