"""The functions that build a model by name, and the weights that Paddle publishes for them."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from oarlock.errors import ArgumentError
from oarlock.paddle import nn
from oarlock.paddle._files import load
from oarlock.paddle.utils import download

HAPI = "https://paddle-hapi.bj.bcebos.com/models/{}.pdparams"
CLAS = "https://paddle-imagenet-models-name.bj.bcebos.com/dygraph/{}_pretrained.pdparams"

Urls = Mapping[str, tuple[str, str]]  # each architecture's address and MD5
_Model = TypeVar("_Model", bound=nn.Layer)
_Model_co = TypeVar("_Model_co", bound=nn.Layer, covariant=True)


class Builder(Protocol[_Model_co]):
    def __call__(self, pretrained: bool = False, **kwargs: object) -> _Model_co: ...


def on_hapi(**checksums: str) -> dict[str, tuple[str, str]]:
    return {name: (HAPI.format(name), md5) for name, md5 in checksums.items()}


def built(make: Callable[..., _Model], urls: Urls, name: str, pretrained: bool, /, **options: object) -> _Model:
    """Makes a model, with ImageNet's weights if `pretrained`. A classifier of another size keeps its initial ones."""
    if pretrained and name not in urls:
        raise ArgumentError(f"Paddle has no pretrained weights for {name}", f"It has them for {', '.join(urls)}.")
    model = make(**options)
    if pretrained:
        model.set_state_dict(load(download.get_weights_path_from_url(*urls[name])))
    return model


def builder(name: str, make: Callable[..., _Model], urls: Urls, /, **fixed: object) -> Builder[_Model]:
    """Makes the function `name(pretrained=False, **kwargs)`."""

    def function(pretrained: bool = False, **kwargs: object) -> _Model:
        return built(make, urls, name, pretrained, **{**kwargs, **fixed})

    return exported(name, function, make)


_Function = TypeVar("_Function", bound=Callable[..., object])


def exported(name: str, function: _Function, make: Callable[..., object]) -> _Function:
    """Names a function as a member of the model's module, where pickle will look for it."""
    function.__name__, function.__qualname__, function.__module__ = name, name, make.__module__
    function.__doc__ = f"Builds {name}, with ImageNet's weights if `pretrained`. Keywords go to `{make.__name__}`."
    return function
