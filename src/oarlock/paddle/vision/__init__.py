"""`paddle.vision`: image transforms, models, data sets and the operators of detection."""

from oarlock.paddle.vision import ops
