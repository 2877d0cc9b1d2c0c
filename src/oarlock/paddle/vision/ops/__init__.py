"""`paddle.vision.ops`: the operators of detection. A box is a row of left, top, right and bottom."""

from oarlock.frontend.layers.detection import yolo_box
from oarlock.frontend.layers.detection import yolov3_loss as yolo_loss
from oarlock.paddle.vision.ops._boxes import *
from oarlock.paddle.vision.ops._convolution import *
from oarlock.paddle.vision.ops._files import *
from oarlock.paddle.vision.ops._roi_pooling import *
from oarlock.paddle.vision.ops._suppression import *
