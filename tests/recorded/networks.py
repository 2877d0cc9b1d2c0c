"""Four small networks that train in dygraph mode, each as 1.6 and as 1.8 spelled it. It also runs as a script:

python networks.py {1.6,1.8} {resnet,language_model,transformer,gan}
"""

import sys

import numpy as np

try:
    from oarlock.paddle import fluid
except ImportError:
    from paddle import fluid

D, L, STEPS = fluid.dygraph, fluid.layers, 5


class Scoped:
    """1.5 and 1.6: every layer is given its owner's name, and learns its input's size at the first call."""

    def conv(owner, channels, filters, size, **options):
        return D.Conv2D(owner.full_name(), filters, size, **options)

    def deconv(owner, channels, filters, size, **options):
        return D.Conv2DTranspose(owner.full_name(), filters, filter_size=size, **options)

    def dense(owner, width, size, axis=1, **options):
        return D.FC(owner.full_name(), size, num_flatten_dims=axis, **options)

    def layer_norm(owner, width):
        return D.LayerNorm(owner.full_name(), begin_norm_axis=2)

    def other(owner, kind, *args, **options):
        return kind(owner.full_name(), *args, **options)

    def ids(array):
        return D.to_variable(array[..., None])

    def stepper(kind, rate, model, *args, clip=None):
        optimizer = kind(rate, *args)
        clip = clip and fluid.dygraph_grad_clip.GradClipByGlobalNorm(clip)
        return lambda loss: optimizer.minimize(loss, parameter_list=model.parameters(), grad_clip=clip)


class Sized:
    """1.8: sizes first, and the optimizer is given the parameters."""

    def conv(owner, *args, **options):
        return D.Conv2D(*args, **options)

    def deconv(owner, *args, **options):
        return D.Conv2DTranspose(*args, **options)

    def dense(owner, width, size, axis=1, **options):
        return D.Linear(width, size, **options)

    def layer_norm(owner, width):
        return D.LayerNorm(width)

    def other(owner, kind, *args, **options):
        return kind(*args, **options)

    ids = D.to_variable

    def stepper(kind, rate, model, *args, clip=None):
        clip = clip and fluid.clip.GradientClipByGlobalNorm(clip)
        return kind(rate, *args, parameter_list=model.parameters(), grad_clip=clip).minimize


class ConvNorm(D.Layer):
    def __init__(self, name_scope, style, channels, filters, size, stride=1, act=None):
        super().__init__(name_scope)
        self.conv = style.conv(self, channels, filters, size, stride=stride, padding=size // 2, bias_attr=False)
        self.norm = style.other(self, D.BatchNorm, filters, act=act)

    def forward(self, x):
        return self.norm(self.conv(x))


class Bottleneck(D.Layer):
    def __init__(self, name_scope, style, channels, width, stride):
        super().__init__(name_scope)
        self.narrow = ConvNorm(self.full_name(), style, channels, width, 1, act="relu")
        self.middle = ConvNorm(self.full_name(), style, width, width, 3, stride, "relu")
        self.widen = ConvNorm(self.full_name(), style, width, 2 * width, 1)
        self.short = ConvNorm(self.full_name(), style, channels, 2 * width, 1, stride) if stride > 1 else None

    def forward(self, x):
        around = x if self.short is None else self.short(x)
        return L.elementwise_add(around, self.widen(self.middle(self.narrow(x))), act="relu")


class ResNet(D.Layer):
    def __init__(self, name_scope, style):
        super().__init__(name_scope)
        self.stem = ConvNorm(self.full_name(), style, 3, 8, 5, act="relu")
        self.pool = style.other(self, D.Pool2D, 3, "max", 2, 1)
        shapes = enumerate([(8, 4, 1), (8, 8, 2), (16, 8, 1)])
        self.blocks = [
            self.add_sublayer(f"block{at}", Bottleneck(self.full_name(), style, *each)) for at, each in shapes
        ]
        self.average = style.other(self, D.Pool2D, pool_type="avg", global_pooling=True)
        self.head = style.dense(self, 16, 5, act="softmax")

    def forward(self, x):
        x = self.pool(self.stem(x))
        for block in self.blocks:
            x = block(x)
        return self.head(L.reshape(self.average(x), [-1, 16]))


def descend(loss, step, *models):
    loss.backward()
    step(loss)
    for model in models:
        model.clear_gradients()
    return loss.numpy()


def resnet(style, random):
    model = ResNet("resnet", style)
    step = style.stepper(fluid.optimizer.Momentum, 0.01, model, 0.9)

    def loss():
        images, labels = random.randn(8, 3, 12, 12).astype("float32"), random.randint(5, size=(8, 1))
        return L.mean(L.cross_entropy(model(D.to_variable(images)), D.to_variable(labels)))

    for _ in range(STEPS):
        yield descend(loss(), step, model)
    model.eval()
    yield loss().numpy()


class LanguageModel(D.Layer):
    def __init__(self, name_scope, style, words, width):
        super().__init__(name_scope)
        self.embedding = style.other(self, D.Embedding, [words, width], param_attr="table")
        self.weights = [self.own(f"weight{at}", 2 * width, 4 * width) for at in range(2)]
        self.biases = [self.own(f"bias{at}", 4 * width) for at in range(2)]
        self.out = style.dense(self, width, words, 2)

    def own(self, name, *shape):
        attr = fluid.ParamAttr(initializer=fluid.initializer.Uniform(-0.5, 0.5))
        return self.add_parameter(name, self.create_parameter(attr=attr, shape=list(shape), dtype="float32"))

    def forward(self, ids, states):
        embedded, outputs = self.embedding(ids), []
        for at in range(embedded.shape[1]):
            x = L.reshape(L.slice(embedded, [1], [at], [at + 1]), [0, -1])
            for level, (hidden, cell) in enumerate(states):
                gates = L.matmul(L.concat([x, hidden], 1), self.weights[level]) + self.biases[level]
                taken, candidate, kept, shown = L.split(gates, 4, -1)
                cell = cell * L.sigmoid(kept) + L.sigmoid(taken) * L.tanh(candidate)
                x = L.tanh(cell) * L.sigmoid(shown)
                states[level] = x, cell
            outputs.append(x)
        return self.out(L.stack(outputs, 1))


def language_model(style, random):
    model = LanguageModel("lstm", style, 20, 8)
    step = style.stepper(fluid.optimizer.SGD, D.PiecewiseDecay([2], [1.0, 0.5], 0), model, clip=0.5)
    carried = np.zeros((2, 2, 4, 8), "float32")
    for _ in range(STEPS):
        text, states = random.randint(20, size=(4, 6)), [list(map(D.to_variable, pair)) for pair in carried]
        losses = L.softmax_with_cross_entropy(
            model(style.ids(text[:, :-1].copy()), states), Scoped.ids(text[:, 1:].copy())
        )
        carried = np.array([[each.numpy() for each in pair] for pair in states])
        yield descend(L.reduce_sum(L.reduce_mean(losses, 0)), step, model)


class Attention(D.Layer):
    def __init__(self, name_scope, style, width):
        super().__init__(name_scope)
        for name in ("query", "key", "value", "out"):
            self.add_sublayer(name, style.dense(self, width, width, 2, bias_attr=False))
        self.norm = style.layer_norm(self, width)

    def forward(self, x, memory=None, mask=None):
        own = self.norm(x)
        memory = own if memory is None else memory
        parts = self.query(own), self.key(memory), self.value(memory)
        query, key, value = (L.transpose(L.reshape(each, [0, 0, 2, -1]), [0, 2, 1, 3]) for each in parts)
        scores = L.matmul(query, key, transpose_y=True, alpha=0.5)
        mixed = L.matmul(L.softmax(scores if mask is None else scores + mask), value)
        return x + self.out(L.reshape(L.transpose(mixed, [0, 2, 1, 3]), [0, 0, -1]))


class Transformer(D.Layer):
    def __init__(self, name_scope, style, words, width):
        super().__init__(name_scope)
        self.words = style.other(self, D.Embedding, [words, width], padding_idx=0)
        waves = fluid.initializer.NumpyArrayInitializer(np.sin(np.outer(range(5), range(width)), dtype="float32"))
        self.places = style.other(
            self, D.Embedding, [5, width], param_attr=fluid.ParamAttr(None, waves, trainable=False)
        )
        self.encoder, self.decoder, self.across = (Attention(self.full_name(), style, width) for _ in range(3))
        self.widen, self.narrow = style.dense(self, width, 16, 2, act="relu"), style.dense(self, 16, width, 2)

    def forward(self, source, target, places, mask):
        memory = self.encoder(self.words(source) * 3 + self.places(places))
        x = self.across(self.decoder(self.words(target) * 3 + self.places(places), mask=mask), memory)
        x += L.dropout(self.narrow(self.widen(x)), 0.1, seed=3)
        return L.matmul(x, self.words.weight, transpose_y=True)


def transformer(style, random):
    model = Transformer("transformer", style, 12, 8)
    step = style.stepper(fluid.optimizer.Adam, D.NoamDecay(8, 20), model, 0.9, 0.98)
    places, ahead = np.tile(np.arange(5), (3, 1)), np.triu(np.full((3, 2, 5, 5), -1e9, "float32"), 1)
    for _ in range(STEPS):
        source, target, following = random.randint(12, size=(3, 3, 5))
        logits = model(*map(style.ids, (source, target, places)), D.to_variable(ahead))
        one_hot = L.reshape(L.one_hot(Scoped.ids(following), 12), [-1, 12])
        smoothed = L.reshape(L.label_smooth(one_hot), [3, 5, 12])
        yield descend(L.mean(L.softmax_with_cross_entropy(logits, smoothed, soft_label=True)), step, model)


class Generator(D.Layer):
    def __init__(self, name_scope, style):
        super().__init__(name_scope)
        self.seed = style.dense(self, 6, 32, bias_attr=False)
        self.norm = style.other(self, D.BatchNorm, 2, act="relu")
        self.grow = style.deconv(self, 2, 1, 4, stride=2, padding=1, act="tanh")

    def forward(self, noise):
        return self.grow(self.norm(L.reshape(self.seed(noise), [-1, 2, 4, 4])))


class Critic(D.Layer):
    def __init__(self, name_scope, style):
        super().__init__(name_scope)
        self.conv, self.verdict = style.conv(self, 1, 4, 4, stride=2, padding=1), style.dense(self, 64, 1)

    def forward(self, images, truth):
        logits = self.verdict(L.flatten(L.leaky_relu(self.conv(images), 0.2)))
        return L.mean(L.sigmoid_cross_entropy_with_logits(logits, D.to_variable(np.full((4, 1), truth, "float32"))))


def gan(style, random):
    models = generator, critic = Generator("generator", style), Critic("critic", style)
    steps = [style.stepper(fluid.optimizer.Adam, 0.01, each, 0.5) for each in models]

    def normal(*shape):
        return D.to_variable(random.randn(*shape).astype("float32"))

    for _ in range(STEPS):
        yield descend(critic(normal(4, 1, 8, 8), 1) + critic(generator(normal(4, 6)).detach(), 0), steps[1], *models)
        yield descend(critic(generator(normal(4, 6)), 1), steps[0], *models)


NETWORKS = {each.__name__: each for each in (resnet, language_model, transformer, gan)}


def losses(release, name):
    fluid.default_main_program().random_seed = fluid.default_startup_program().random_seed = 7
    return NETWORKS[name](Scoped if release == "1.6" else Sized, np.random.RandomState(0))


if __name__ == "__main__":
    with D.guard(fluid.CPUPlace()):
        for value in losses(*sys.argv[1:]):
            print(value)
