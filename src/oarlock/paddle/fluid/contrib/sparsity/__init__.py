"""`fluid.contrib.sparsity`: n:m pruning."""

from oarlock.paddle.fluid.contrib.sparsity import asp, supported_layer_list, utils
from oarlock.paddle.fluid.contrib.sparsity.asp import *
from oarlock.paddle.fluid.contrib.sparsity.supported_layer_list import *
from oarlock.paddle.fluid.contrib.sparsity.utils import *

__all__ = [*asp.__all__, *supported_layer_list.__all__, *utils.__all__]
