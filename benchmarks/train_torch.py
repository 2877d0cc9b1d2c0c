"""The networks of train_fluid.py in tuned eager PyTorch: channels-last, in-place activations and fused Adam."""

import torch
import workload
from torch import nn
from torch.nn import functional


def mlp():
    return nn.Sequential(nn.Linear(784, 200), nn.Tanh(), nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 10))


def lenet():
    stages = [(nn.Conv2d(*channels, 5), nn.ReLU(inplace=True), nn.MaxPool2d(2)) for channels in ((1, 20), (20, 50))]
    return nn.Sequential(*stages[0], *stages[1], nn.Flatten(), nn.Linear(800, 10))


def conv_norm(channels, filters, size, stride):
    return nn.Sequential(nn.Conv2d(channels, filters, size, stride, size // 2, bias=False), nn.BatchNorm2d(filters))


class Residual(nn.Module):
    def __init__(self, channels, filters, stride):
        super().__init__()
        self.first, self.second = conv_norm(channels, filters, 3, stride), conv_norm(filters, filters, 3, 1)
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(channels, filters, 1, stride)

    def forward(self, x):
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def resnet20():
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = [Residual(before, after, after // before) for before, after in zip(widths, widths[1:])]
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)
    return nn.Sequential(conv_norm(3, 16, 3, 1), nn.ReLU(inplace=True), *blocks, *head)


def main():
    name = workload.chosen()
    model = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20}[name]().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)

    def step(images, labels):
        x = torch.from_numpy(images)
        x = x.to(memory_format=torch.channels_last) if x.dim() == 4 else x
        loss = functional.cross_entropy(model(x), torch.from_numpy(labels).view(-1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    workload.serve(step, name)


if __name__ == "__main__":
    main()
