"""VGG (Simonyan and Zisserman, 2014)."""

from collections.abc import Callable, Sequence

from oarlock.ir.variable import Variable
from oarlock.paddle import nn
from oarlock.paddle.tensor import flatten
from oarlock.paddle.vision.models._pretrained import built, exported, on_hapi

__all__ = ["VGG", "vgg11", "vgg13", "vgg16", "vgg19"]

model_urls = on_hapi(vgg16="89bbffc0f87d260be9b8cdc169c991c4", vgg19="23b18bb13d8894f60f54e642be79a0dd")
_DEPTHS = {"A": (1, 1, 2, 2, 2), "B": (2, 2, 2, 2, 2), "D": (2, 2, 3, 3, 3), "E": (2, 2, 4, 4, 4)}


def _configuration(depths: Sequence[int]) -> list[int | str]:
    """The width of each convolution, and "M" for each max pooling."""
    steps: list[int | str] = []
    for width, depth in zip((64, 128, 256, 512, 512), depths):
        steps += [*[width] * depth, "M"]
    return steps


cfgs = {name: _configuration(depths) for name, depths in _DEPTHS.items()}


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    steps: list[nn.Layer] = []
    channels = 3
    for width in cfg:
        if isinstance(width, str):
            steps.append(nn.MaxPool2D(2, 2))
            continue
        steps += [nn.Conv2D(channels, width, 3, padding=1), *([nn.BatchNorm2D(width)] if batch_norm else []), nn.ReLU()]
        channels = width
    return nn.Sequential(*steps)


class VGG(nn.Layer):
    """A classifier on top of `features`, which must give 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__()
        self.features, self.num_classes, self.with_pool = features, num_classes, with_pool
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(7)
        if num_classes > 0:
            hidden = [x for width in (512 * 7 * 7, 4096) for x in (nn.Linear(width, 4096), nn.ReLU(), nn.Dropout())]
            self.classifier = nn.Sequential(*hidden, nn.Linear(4096, num_classes))

    def forward(self, x: Variable) -> Variable:
        x = self.avgpool(self.features(x)) if self.with_pool else self.features(x)
        return self.classifier(flatten(x, 1)) if self.num_classes > 0 else x


def _builder(name: str, configuration: str) -> Callable[..., VGG]:
    def function(pretrained: bool = False, batch_norm: bool = False, **kwargs: object) -> VGG:
        features = make_layers(cfgs[configuration], batch_norm)
        return built(VGG, model_urls, f"{name}_bn" if batch_norm else name, pretrained, features=features, **kwargs)

    return exported(name, function, VGG)


vgg11, vgg13, vgg16, vgg19 = map(_builder, ("vgg11", "vgg13", "vgg16", "vgg19"), "ABDE")
