"""LeNet (LeCun et al., 1998), for grey images of 28 by 28."""

import itertools

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten

__all__ = ["LeNet"]


class LeNet(nn.Layer):
    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        convolutions = nn.Conv2D(1, 6, 3, padding=1), nn.Conv2D(6, 16, 5)
        self.features = nn.Sequential(*(x for conv in convolutions for x in (conv, nn.ReLU(), nn.MaxPool2D(2, 2))))
        self.num_classes = num_classes
        if num_classes > 0:
            self.fc = nn.Sequential(*(nn.Linear(*sizes) for sizes in itertools.pairwise([400, 120, 84, num_classes])))

    def forward(self, inputs: Variable) -> Variable:
        features = self.features(inputs)
        return self.fc(flatten(features, 1)) if self.num_classes > 0 else features
