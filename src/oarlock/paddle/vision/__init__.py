"""`paddle.vision`: image transforms, models, data sets and the operators of detection."""

from oarlock.paddle.vision import datasets, image, models, ops, transforms
from oarlock.paddle.vision.datasets import *
from oarlock.paddle.vision.image import *
from oarlock.paddle.vision.models import *
from oarlock.paddle.vision.transforms import *
