"""`paddle.vision.datasets`. Each reads the files that it is given, or else those of `paddle.dataset`'s cache."""

from oarlock.paddle.vision.datasets.cifar import Cifar10, Cifar100
from oarlock.paddle.vision.datasets.flowers import Flowers
from oarlock.paddle.vision.datasets.folder import DatasetFolder, ImageFolder
from oarlock.paddle.vision.datasets.mnist import MNIST, FashionMNIST
from oarlock.paddle.vision.datasets.voc2012 import VOC2012

__all__ = ["MNIST", "VOC2012", "Cifar10", "Cifar100", "DatasetFolder", "FashionMNIST", "Flowers", "ImageFolder"]
