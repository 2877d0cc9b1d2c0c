"""Layers for object detection."""

from oarlock.paddle.fluid.layers import _boxes, _one_stage, _priors, _regions, _ssd, _suppression
from oarlock.paddle.fluid.layers._boxes import *
from oarlock.paddle.fluid.layers._one_stage import *
from oarlock.paddle.fluid.layers._priors import *
from oarlock.paddle.fluid.layers._regions import *
from oarlock.paddle.fluid.layers._ssd import *
from oarlock.paddle.fluid.layers._suppression import *
from oarlock.paddle.fluid.layers._suppression import multiclass_nms2 as multiclass_nms2
from oarlock.paddle.fluid.layers.metric_op import detection_map as detection_map

__all__ = []
__all__ += _boxes.__all__
__all__ += _one_stage.__all__
__all__ += _priors.__all__
__all__ += _regions.__all__
__all__ += _ssd.__all__
__all__ += _suppression.__all__
