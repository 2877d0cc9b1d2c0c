"""Records the weights' names and the outputs of `paddle.vision.models`. Run it from `tests` with 2.4.2's Python:

python -m recorded.vision_models
"""

import contextlib
import hashlib
import json
import sys
import warnings

import numpy as np

from recorded.harness import HERE, fluid, rand
from recorded.samples._operators import P

EXPECTED = HERE / "expected" / "vision_models.json"
NAMES = """
    alexnet densenet121 densenet161 densenet169 densenet201 densenet264 googlenet inception_v3 mobilenet_v1 mobilenet_v2
    mobilenet_v3_large mobilenet_v3_small resnet18 resnet34 resnet50 resnet101 resnet152 resnext50_32x4d resnext50_64x4d
    resnext101_32x4d resnext101_64x4d resnext152_32x4d resnext152_64x4d wide_resnet50_2 wide_resnet101_2 squeezenet1_0
    squeezenet1_1 shufflenet_v2_x0_25 shufflenet_v2_x0_33 shufflenet_v2_x0_5 shufflenet_v2_x1_0 shufflenet_v2_x1_5
    shufflenet_v2_x2_0 shufflenet_v2_swish vgg11 vgg13 vgg16 vgg19 LeNet
""".split()  # noqa: SIM905
TRUNK = {"num_classes": 0, "with_pool": False}
# A model of each kind is run: its name, options and the shape of an image. The rest differ only in their weights.
RUNS = [
    ("LeNet", {}, (1, 28, 28)),
    ("alexnet", {"num_classes": 2}, (3, 223, 223)),
    ("densenet121", {"bn_size": 1, "dropout": 0.1}, (3, 32, 32)),
    ("googlenet", {}, (3, 224, 224)),
    ("inception_v3", {}, (3, 107, 75)),
    ("mobilenet_v1", {"scale": 0.3}, (3, 40, 32)),
    ("mobilenet_v2", {"scale": 0.35}, (3, 40, 32)),
    ("mobilenet_v3_large", {"scale": 0.6}, (3, 40, 32)),
    ("mobilenet_v3_small", {}, (3, 40, 32)),
    ("resnet18", TRUNK, (3, 40, 32)),
    ("resnext50_32x4d", {}, (3, 40, 32)),
    ("shufflenet_v2_swish", {}, (3, 40, 32)),
    ("squeezenet1_0", {}, (3, 60, 50)),
    ("squeezenet1_1", {"with_pool": False}, (3, 60, 50)),
    ("vgg11", {"batch_norm": True, "num_classes": 0}, (3, 64, 32)),
]
NOISE = rand(10007)


@contextlib.contextmanager
def fresh_names():
    with fluid.unique_name.guard(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def layout(name):
    """A digest of each weight's key, name and shape, in order. A program declares them without their memory."""
    with fresh_names(), fluid.program_guard(fluid.Program(), fluid.Program()):
        weights = getattr(P.vision.models, name)().named_parameters()
        rows = [(key, each.name, list(each.shape)) for key, each in weights]
    return [len(rows), hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]]


def weight(at, key, shape):
    """Of a size that neither loses the input nor saturates."""
    values = np.resize(np.roll(NOISE, 37 * at), shape)
    if len(shape) == 1:
        return values / 5 + key.endswith(("weight", "variance"))
    values *= np.float32(2 / np.sqrt(np.prod(shape[1:]) if len(shape) > 2 else shape[0]))
    return values


def outputs(name, options, image):
    """Some of the values for two images, and the shape of each output."""
    with fresh_names():
        model = getattr(P.vision.models, name)(**options)
        for at, (key, each) in enumerate(model.state_dict().items()):
            each.set_value(weight(at, key, each.shape))
        model.eval()
        with P.no_grad():
            results = model(P.to_tensor(rand(2, *image) * np.float32([1, 9]).reshape(2, 1, 1, 1)))
    arrays = [each.numpy() for each in (results if isinstance(results, list) else [results])]
    picked = (each.flat[np.linspace(0, each.size - 1, 12).astype(int)] for each in arrays)
    return [[list(each.shape), [float(f"{x:.6g}") for x in values]] for each, values in zip(arrays, picked)]


def published():
    prefix = P.vision.models.__name__ + "."
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(prefix)]
    return {name: list(source) for each in modules for name, source in vars(each).get("model_urls", {}).items()}


if __name__ == "__main__":
    assert not P.vision.__name__.startswith("oarlock"), "expected values must come from a real release"
    expected = {f"layout of {name}": layout(name) for name in NAMES}
    P.disable_static()
    expected.update({run[0]: outputs(*run) for run in RUNS}, published=published())
    lines = [f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in expected.items()]
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
