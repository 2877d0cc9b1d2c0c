"""The methods of tensors, layers and optimizers, where a release has arguments or meanings of its own."""

import collections
import copy
import importlib
import tempfile

import numpy as np

from recorded.eager import NEW, D, L, Scenarios, outcome, parameter, tensor
from recorded.eager.training import Model
from recorded.harness import fluid, rand

P = importlib.import_module(fluid.__name__.rpartition(".")[0])
SCENARIOS = Scenarios()
scenario = SCENARIOS.add


def as_2_4(*variants):
    return scenario(*variants, releases=["2.4"])


def linear():
    layer = P.nn.Linear(2, 2)
    layer.set_state_dict({"weight": rand(2, 2), "bias": rand(2)})
    return layer


def kinds(layers):
    return [type(each).__name__ for each in layers]


def trained(optimizer, weights, steps=3):
    for _ in range(steps):
        sum(P.sum(P.square(each - at)) for at, each in enumerate(weights)).backward()
        optimizer.step()
        optimizer.clear_grad()
    return weights


@as_2_4()
def backward_from_a_gradient():
    x, seed = tensor(1, 2), tensor(10, 100, constant=True)
    y = x * x
    y.backward(seed, True)
    yield x.grad
    y.backward(grad_tensor=seed)
    yield x.grad, seed
    x.backward(seed)
    yield x.grad, seed, [outcome(lambda bad=bad: (x * x).backward(bad)) for bad in (True, seed[:1])]
    yield outcome(y.backward)


@as_2_4()
def gradient_set_and_cleared():
    weight = parameter("w", rand(2))
    weight.sum().backward()
    weight.grad = tensor(7, 8, constant=True)
    weight.sum().backward()
    P.optimizer.SGD(1.0, [weight]).step()
    yield weight, weight.grad
    weight.clear_gradient(False)
    yield weight.grad


@as_2_4("eager", "to_static")
def stopped_after_its_use(mode):
    def loss(x):
        y = x * x
        before = y * 3
        y.stop_gradient = True
        return before + y * x

    function = P.jit.to_static(loss) if mode == "to_static" and fluid.__name__.startswith("oarlock") else loss
    for value in (1, 2, 3):
        x = tensor(value)
        function(x).backward()
        yield x.grad
    y = x * 3
    y.stop_gradient = True
    y.stop_gradient = False
    (y * y).backward()
    yield x.grad


@as_2_4()
def changed_in_place():
    x = tensor(1, 2)
    (x * x).sum().backward()
    y = x * 2
    with P.no_grad():
        x.add_(tensor(1, 1, constant=True))
        y[0] = 7.0
    yield x, x.grad
    (y * y).sum().backward()
    yield x.grad
    frozen, term = parameter("w", rand(2), trainable=False), tensor(1, 2)
    frozen.add_(term).sum().backward()
    yield term.grad, outcome(lambda: tensor(1, constant=True).add_(tensor(1, 2, constant=True)))


@as_2_4()
def leaf_given_new_values():
    for refill in (P.nn.initializer.Constant(3.0), lambda x: P.assign(rand(2), x)):
        x = tensor(1, 2)
        x.sum().backward()
        refill(x)
        (x * x).sum().backward()
        yield x, x.grad


@as_2_4("LeakyReLU _negative_slope", "Softmax _axis", "MaxPool2D ksize", "AdaptiveAvgPool2D _output_size")
def option_changed_later(text):
    kind, attribute = text.split()
    layer = getattr(P.nn, kind)(3)
    setattr(layer, attribute, 2)
    yield layer(tensor(*rand(1, 1, 4, 4)))


@as_2_4()
def without_gradients():
    @P.no_grad()
    def multiples(x):
        yield x * 2
        yield x * 3

    yield [(each, each.stop_gradient) for each in multiples(tensor(1))], (tensor(1) * 2).stop_gradient
    with P.no_grad():
        drops = (L.dropout(P.ones([400]), 0.5).numpy() == 0).any()
    yield drops


@as_2_4(
    *["np.array([2])", "np.array(1)", ":, np.array([1])", "np.array([[1]])", "[1]", "[[0, 1], [2, 0]]", "[[0, 1]]"],
    *["[one, one * 2]", "::-one", "::one * 2"],
)
def index(text):
    yield eval(f"x[{text}]", {"np": np, "x": tensor(*rand(3, 4)), "one": P.to_tensor([1])})


@as_2_4("True", "False", "::-one, 0", "np.array([1])")
def assigned(text):
    x = tensor(*rand(3, 3), constant=True)
    exec(f"x[{text}] = row", {"np": np, "x": x, "one": P.to_tensor([1]), "row": P.to_tensor([1.0, 2.0, 3.0])})
    yield x


@as_2_4()
def numbers_and_dtypes():
    x, double = tensor(*rand(2, 3)), P.ones([1], "float64")
    yield x.argmax(keepdim=True), x.argmin(None, True), x.argmax(1, True)
    yield P.to_tensor([1]) * (2**24 + 1), (double * 0.1).item() == 0.1, (double / 3).item() == 1 / 3
    made = D.to_variable(np.ones(2), None, None, "int32"), D.to_variable(np.ones(2), dtype="float32")
    yield [each.numpy().dtype.name for each in (*made, P.to_tensor([np.ones(2, "int32")]))]
    yield outcome(P.to_tensor([1, 2]).mean)


@scenario()
def trainable():
    weights = [parameter("a", rand(1), trainable=False), parameter("b", rand(1)), parameter("c", rand(1))]
    weights[1].stop_gradient, weights[2].trainable = True, False
    yield [(each.trainable, each.stop_gradient) for each in weights]
    weights[0].stop_gradient, weights[1].trainable = False, True
    yield [(each.trainable, each.stop_gradient) for each in weights]


@scenario(releases=NEW)
def sublayers():
    model = D.Sequential(D.Sequential(D.Dropout()))
    yield len(model.sublayers()), len(model.sublayers(False)), len(model.sublayers(True))
    yield [[name for name, _ in model.named_sublayers("m", flag)] for flag in (False, True)]


@scenario(releases=NEW)
def a_sublayer_with_modes_of_its_own():
    class Own(D.Layer):
        calls = 0

        def eval(self):
            self.calls += 1

    model = D.Sequential(Own())
    model.eval()
    seen = model[0].calls, model[0].training
    model.train()
    yield seen


@scenario(releases=NEW)
def sequential_by_number():
    yield kinds([D.Sequential(("1", D.Dropout()), ("2", D.LayerList()))[1]])


@as_2_4("set_dict", "load_dict")
def older_names_for_loading(method):
    layer = linear()
    getattr(layer, method)(state_dict={"bias": rand(2, salt=1)})
    yield layer.parameters()
    getattr(layer, method)({layer.bias.name: rand(2, salt=2), "bias": rand(2)}, False)
    yield layer.parameters()


@as_2_4()
def converted_and_deleted():
    layer = linear()
    layer(tensor(*rand(1, 2))).sum().backward()
    yield layer._dtype, layer.to(dtype="float64")._dtype, layer.weight.grad
    layer.register_buffer("kept", tensor(1))
    del layer.kept
    layer.kept = tensor(2)
    yield list(layer.state_dict())


@as_2_4("Adam", "Momentum")
def deep_copies(kind):
    first = linear()
    second = copy.deepcopy(first)
    groups = [{"params": first.parameters(), "grad_clip": P.nn.ClipGradByValue(0.5)}, {"params": second.parameters()}]
    optimizer = getattr(P.optimizer, kind)(0.1, parameters=groups if kind == "Adam" else [first.bias, second.bias])
    yield trained(optimizer, first.parameters() + second.parameters())
    yield sorted(optimizer.state_dict())


@as_2_4("SGD", "Adam", "Momentum")
def group_without_weight_decay(kind):
    weights = linear().parameters()
    groups = [{"params": [each], "weight_decay": decay} for each, decay in zip(weights, (None, 0.0))]
    yield trained(getattr(P.optimizer, kind)(0.1, parameters=groups, weight_decay=0.5), weights)


@as_2_4("Momentum _momentum", "Adam _beta1", "AdamW _epsilon", "RMSProp _rho")
def changed_between_steps(text):
    (kind, attribute), weights = text.split(), linear().parameters()
    optimizer = getattr(P.optimizer, kind)(0.1, parameters=weights)
    for value in (0.5, 0.25):
        yield trained(optimizer, weights, 2), getattr(optimizer, attribute)
        setattr(optimizer, attribute, value)


@scenario()
def momentum_changed_between_steps():
    model = Model()
    optimizer = model.optimizer(fluid.optimizer.Momentum, momentum=0.9)
    model.train(optimizer)
    optimizer._momentum = 0.1
    yield model.train(optimizer)


@as_2_4()
def clip_of_a_parameter_listed_twice():
    weight = parameter("w", rand(2))
    yield P.nn.ClipGradByGlobalNorm(0.1)([(weight, tensor(1, 2, constant=True)), (weight, tensor(3, 4, constant=True))])


@as_2_4()
def schedule_with_a_closed_form():
    class Halving(P.optimizer.lr.LRScheduler):
        def get_lr(self):
            return self.last_lr / 2

        def _get_closed_form_lr(self):
            return self.base_lr / 2 ** (self.last_epoch + 1)

    schedule = Halving(1.0)
    for epoch in (None, 4, None):
        schedule.step(epoch)
        yield schedule()


def reloaded(layer, *shapes, **options):
    with tempfile.TemporaryDirectory() as folder:
        P.jit.save(layer, f"{folder}/model", [P.static.InputSpec(each) for each in shapes] or None, **options)
        return P.jit.load(f"{folder}/model")


class Wrapper(D.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def nested(x):
    return {"z": x * 2, "a": [x * 3, collections.OrderedDict(y=x * 4, b=x * 5)]}


def flat_argmax(x):
    return x.argmax(keepdim=True)


def difference(x):
    return x["z"] - x["a"]


@as_2_4()
def saved_with_dicts():
    one, five = tensor(1, constant=True), tensor(5, constant=True)
    yield reloaded(Wrapper(nested), [1])(one)
    layer = P.jit.to_static(Wrapper(nested))
    outputs = layer(one)
    yield reloaded(layer, output_spec=[outputs["z"], outputs["a"][0]])(one)
    layer = P.jit.to_static(Wrapper(difference))
    layer({"z": one, "a": five})
    yield reloaded(layer)(one, five)


@as_2_4()
def saved_argmax():
    yield reloaded(Wrapper(flat_argmax), [2, 3])(tensor(*rand(2, 3), constant=True))


@as_2_4()
def saved_with_hooks():
    layer, x = linear(), tensor(*rand(1, 2), constant=True)
    layer.register_forward_post_hook(lambda _, inputs, output: output * 3)
    yield reloaded(layer, [1, 2])(x)
    layer = P.nn.utils.weight_norm(linear())
    layer.weight_g.set_value(rand(2))
    yield reloaded(layer, [1, 2])(x)
