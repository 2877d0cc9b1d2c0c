"""The networks of train_fluid.py in tuned PyTorch: channels-last, in-place activations and fused optimizers.

With COMPILE set, the network and its loss go through torch.compile.
"""

import os

import torch
import workload
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn


def mlp():
    return nn.Sequential(nn.Linear(784, 200), nn.Tanh(), nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 10))


def lenet():
    stages = [(nn.Conv2d(*channels, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True)) for channels in ((1, 20), (20, 50))]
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


def dropout(x):
    return functional.dropout(x, workload.DROPOUT)


class EncoderLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.merge = nn.Linear(width, width, bias=False)
        self.widen = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, workload.INNER), nn.ReLU())
        self.narrow = nn.Linear(workload.INNER, width)

    def forward(self, x, bias):
        query, key, value = self.project(x).unflatten(2, (3, workload.HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()
        mixed = functional.scaled_dot_product_attention(query, key, value, bias, workload.DROPOUT)
        x = x + dropout(self.merge(mixed.transpose(1, 2).flatten(2)))
        return x + dropout(self.narrow(dropout(self.widen(x))))


class Transformer(nn.Module):
    def __init__(self, width=workload.WIDTH):
        super().__init__()
        self.words = nn.Parameter(nn.init.xavier_uniform_(torch.empty(workload.VOCABULARY, width)))
        self.positions = nn.Parameter(nn.init.xavier_uniform_(torch.empty(workload.TOKENS, width)))
        self.layers = nn.ModuleList(EncoderLayer(width) for _ in range(workload.LAYERS))
        self.norm, self.classifier = nn.LayerNorm(width), nn.Linear(width, 10)

    def forward(self, batch):
        words, bias = batch
        x = dropout(torch.add(self.positions, functional.embedding(words, self.words), alpha=workload.WIDTH**0.5))
        for layer in self.layers:
            x = layer(x, bias)
        return self.classifier(self.norm(x).mean(1))


class Clicks(nn.Module):
    """Paddle's Adam moves every row, whether or not its gradient is sparse. SparseAdam does not, so this is dense."""

    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(nn.init.xavier_uniform_(torch.empty(workload.TABLE)))
        widths = [workload.SLOTS * workload.TABLE[1] + workload.FEATURES, *workload.HIDDEN]
        hidden = [nn.Sequential(nn.Linear(*pair), nn.ReLU(inplace=True)) for pair in zip(widths, widths[1:])]
        self.layers = nn.Sequential(*hidden, nn.Linear(widths[-1], 2))

    def forward(self, batch):
        ids, features = batch
        return self.layers(torch.cat([self.table.index_select(0, ids.view(-1)).view(len(ids), -1), features], 1))


def tiny():
    return nn.Linear(*workload.WORKLOADS["tiny"][1], 1)


def as_images(images):
    x = torch.from_numpy(images)
    return x.to(memory_format=torch.channels_last) if x.dim() == 4 else x


def as_tensors(inputs):
    return as_images(inputs) if hasattr(inputs, "shape") else tuple(map(torch.from_numpy, inputs))


def main():
    name = workload.chosen()
    torch.set_flush_denormal(True)
    networks = {"mlp": mlp, "lenet": lenet, "resnet20": resnet20, "transformer": Transformer, "clicks": Clicks}
    networks.update(tiny=tiny, lstm=PackedLstm if "PACKED" in os.environ else PaddedLstm)
    model = networks[name]().to(memory_format=torch.channels_last)
    collate, convert = (model.collate, tuple) if name == "lstm" else (lambda inputs: inputs, as_tensors)
    optimizer = (torch.optim.SGD if name == "tiny" else torch.optim.Adam)(model.parameters(), workload.RATE, fused=True)

    def loss_of(inputs, labels):
        if name == "tiny":
            return functional.mse_loss(model(inputs), labels)
        return functional.cross_entropy(model(inputs), labels.view(-1))

    if "COMPILE" in os.environ:
        loss_of = torch.compile(loss_of, dynamic=name == "lstm")

    def step(inputs, labels):
        loss = loss_of(convert(inputs), torch.from_numpy(labels))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    workload.serve(step, name, collate, sum(each.numel() for each in model.parameters()))


if __name__ == "__main__":
    main()
