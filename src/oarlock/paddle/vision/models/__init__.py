"""`paddle.vision.models`: image classifiers. Their sublayers have Paddle's names, so its pretrained files load.

With `num_classes=0` a model has no classifier, and with `with_pool=False` no final pooling.
"""

from oarlock.paddle.vision.models.alexnet import *
from oarlock.paddle.vision.models.densenet import *
from oarlock.paddle.vision.models.googlenet import *
from oarlock.paddle.vision.models.inceptionv3 import *
from oarlock.paddle.vision.models.lenet import *
from oarlock.paddle.vision.models.mobilenetv1 import *
from oarlock.paddle.vision.models.mobilenetv2 import *
from oarlock.paddle.vision.models.mobilenetv3 import *
from oarlock.paddle.vision.models.resnet import *
from oarlock.paddle.vision.models.shufflenetv2 import *
from oarlock.paddle.vision.models.squeezenet import *
from oarlock.paddle.vision.models.vgg import *
