"""The network of predict_fluid.py in PyTorch: channels-last, with batch norm folded into the filters.

With COMPILE set it goes through torch.compile, whose freezing packs the filters and fuses the activations.
"""

import os

import torch
import workload
from torch import nn
from train_torch import Residual, as_images, conv_norm


def resnet18():
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = conv_norm(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True)
    blocks = [Residual(before, after, after // before) for before, after in zip(widths, widths[1:])]
    model = nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000), nn.Softmax(1))
    for pair in list(model.eval().modules()):
        if isinstance(pair, nn.Sequential) and isinstance(pair[1], nn.BatchNorm2d):
            pair[0] = nn.utils.fuse_conv_bn_eval(*pair)
            del pair[1]
    return model.to(memory_format=torch.channels_last)


def main():
    name, model = workload.chosen(), resnet18()
    torch.set_flush_denormal(True)
    if "COMPILE" in os.environ:
        os.environ["TORCHINDUCTOR_FREEZING"] = "1"
        model = torch.compile(model, options={"freezing": True})
    with torch.inference_mode():
        workload.serve(lambda images, _labels: model(as_images(images)).numpy().max(), name)


if __name__ == "__main__":
    main()
