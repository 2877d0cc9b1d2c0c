"""Models that go through `paddle.jit`. To save them with 2.4.2, and record how it then fine-tunes them, from `tests`:

python -m recorded.jit_models
"""

import json

from recorded.harness import HERE, expected_file, fluid, ids, rand

try:
    from oarlock import paddle
except ImportError:
    import paddle

nn, L = paddle.nn, fluid.layers
SAVED = HERE / "expected" / "jit"


class Images(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2D(1, 2, 3, padding=1, padding_mode="reflect"),
            nn.BatchNorm2D(2),
            nn.Silu(),
            nn.MaxPool2D(2),
            nn.Upsample(scale_factor=1.5, mode="bilinear"),
            nn.Flatten(),
            nn.Linear(18, 3),
            nn.LogSoftmax(),
        )
        self.register_buffer("shift", paddle.to_tensor(rand(3)))

    def forward(self, image):
        return self.body(image) + self.shift


class Words(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table, self.lstm = nn.Embedding(5, 4), nn.LSTM(4, 2, 2, "bidirect")
        self.encoder = nn.TransformerEncoderLayer(4, 2, 3, 0.0)

    def forward(self, words):
        states, (last, _) = self.lstm(self.table(words))
        return self.encoder(states), last


class Loops(nn.Layer):
    def __init__(self):
        super().__init__()
        self.rnn, self.linear = nn.RNN(nn.SimpleRNNCell(2, 2), is_reverse=True), nn.Linear(2, 2)

    def forward(self, steps):
        states, rows = self.rnn(steps)[0], []
        for i in range(paddle.shape(steps)[0]):
            rows.append(self.linear(states[i]))
        out = paddle.concat(rows)
        return paddle.tanh(out) if paddle.mean(steps) > -9 else out * 2


class Sizes(nn.Layer):
    """Its operators have attributes that name variables."""

    def __init__(self):
        super().__init__()
        self.up = nn.Conv2DTranspose(1, 2, 3, 2)

    def forward(self, x):
        height = paddle.shape(x)[2]
        wide = self.up(x, output_size=[2 * height + 2, 7])
        pooled = nn.functional.adaptive_avg_pool2d(wide, [height, 4])
        blocks = nn.functional.pixel_unshuffle(nn.functional.adaptive_avg_pool2d(wide, 2), 2)
        return pooled, nn.functional.channel_shuffle(blocks, 2)


UNTRAINABLE = ("loops", "sizes")  # by 2.4, once it has loaded them
MODELS = {
    "images": (Images, [None, 1, 4, 4], rand(3, 1, 4, 4)),
    "loops": (Loops, [None, 3, 2], rand(2, 3, 2)),
    "sizes": (Sizes, [None, 1, None, 3], rand(2, 1, 2, 3)),
    "words": (Words, [None, None], ids(2, 3, below=5)),
}


def save(name, path):
    """Returns the model."""
    kind, shape, array = MODELS[name]
    model = kind()
    model.eval()
    paddle.jit.save(model, str(path), [paddle.static.InputSpec(shape, array.dtype.name)])
    return model


def results(model, array):
    return [each.numpy().astype("float64").ravel().tolist() for each in L.utils.flatten(model(paddle.to_tensor(array)))]


def fine_tune(name, path, original=None):
    """Trains the saved model, or in its place the layer that was saved."""
    loaded, array = paddle.jit.load(str(path)), MODELS[name][2]
    seen = {"state": {key: each.shape for key, each in loaded.state_dict().items()}, "before": results(loaded, array)}
    model = original or loaded
    model.train()
    optimizer = fluid.optimizer.SGD(0.05, parameter_list=model.parameters())
    for _ in range(2):
        loss = L.mean(L.sin(L.utils.flatten(model(paddle.to_tensor(array)))[0]))
        loss.backward()
        optimizer.minimize(loss)
        model.clear_gradients()
    model.eval()
    return dict(seen, after=results(model, array))


if __name__ == "__main__":
    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    paddle.disable_static()
    records = {}
    for name in MODELS:
        layer = save(name, SAVED / name)
        # Each operator lists the source lines that made it.
        path = SAVED / f"{name}.pdmodel"
        program = fluid.core.ProgramDesc(path.read_bytes())
        for block in map(program.block, range(program.num_blocks())):
            for op in map(block.op, range(block.op_size())):
                op.remove_attr("op_callstack")
        path.write_bytes(program.serialize_to_string())
        records[name] = fine_tune(name, SAVED / name, layer if name in UNTRAINABLE else None)
    expected_file("jit_models").write_text(json.dumps(records) + "\n")
