"""The networks of train_fluid.py in tuned eager PyTorch: channels-last, in-place activations and fused Adam."""

import os

import torch
import workload
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn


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


class PaddedLstm(nn.Module):
    """oneDNN runs this form, padding and all."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(workload.VOCABULARY, workload.WIDTH)
        self.lstm, self.classifier = nn.LSTM(workload.WIDTH, workload.WIDTH), nn.Linear(workload.WIDTH, 10)

    @staticmethod
    def collate(sentences):
        words = rnn.pad_sequence(list(map(torch.from_numpy, sentences)), padding_value=-1)
        return words.clamp(min=0), torch.where(words < 0, -torch.inf, 0).unsqueeze(2)

    def forward(self, batch):
        words, mask = batch
        return self.classifier((self.lstm(self.embedding(words))[0] + mask).max(0).values)


class PackedLstm(PaddedLstm):
    @staticmethod
    def collate(sentences):
        def pack(tensors):
            return rnn.pack_sequence(list(tensors), enforce_sorted=False)

        owners = pack(torch.full([len(words)], at) for at, words in enumerate(sentences)).data
        return pack(map(torch.from_numpy, sentences)), owners.unsqueeze(1).expand(-1, workload.WIDTH)

    def forward(self, batch):
        words, owners = batch
        hidden = self.lstm(rnn.PackedSequence(self.embedding(words.data), words.batch_sizes))[0].data
        lowest = hidden.new_full((int(words.batch_sizes[0]), workload.WIDTH), -torch.inf)
        return self.classifier(lowest.scatter_reduce(0, owners, hidden, "amax"))


def as_images(images):
    x = torch.from_numpy(images)
    return x.to(memory_format=torch.channels_last) if x.dim() == 4 else x


def main():
    name = workload.chosen()
    if name == "lstm":
        torch.set_flush_denormal(True)
        model = PackedLstm() if os.environ.get("PACKED") else PaddedLstm()
        collate, convert = model.collate, lambda batch: batch
    else:
        model = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20}[name]().to(memory_format=torch.channels_last)
        collate, convert = lambda images: images, as_images
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)

    def step(inputs, labels):
        loss = functional.cross_entropy(model(convert(inputs)), torch.from_numpy(labels).view(-1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    workload.serve(step, name, collate)


if __name__ == "__main__":
    main()
