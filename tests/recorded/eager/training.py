"""Optimizers and schedules."""

import importlib

import numpy as np

from recorded.eager import OLD, D, L, Scenarios, is_release, parameter, tensor
from recorded.harness import fluid, rand

SCENARIOS = Scenarios()
scenario, O = SCENARIOS.add, fluid.optimizer  # noqa: E741
decays = D.learning_rate_scheduler

OPTIMIZERS = {
    "SGD": {},
    "Momentum": {"momentum": 0.8, "use_nesterov": True},
    "Adagrad": {"initial_accumulator_value": 0.1},
    "Adam": {"beta1": 0.8},
    "Adamax": {},
    "Adadelta": {"rate": 1.0},  # Paddle takes any as 1
    "RMSProp": {"momentum": 0.5, "centered": True},
}


class Model:
    def __init__(self, **bias):
        self.parameters = parameter("w", rand(3, 2)), parameter("b", rand(2), **bias)

    def loss(self):
        return L.reduce_sum(L.square(L.matmul(D.to_variable(rand(4, 3)), self.parameters[0]) + self.parameters[1]))

    def optimizer(self, kind, rate=0.05, **options):
        listed = {} if is_release("1.6") else {"parameter_list": list(self.parameters)}
        return kind(rate, **listed, **options)

    def train(self, optimizer, steps=3, **options):
        for _ in range(steps):
            loss = self.loss()
            loss.backward()
            optimizer.minimize(loss, **options)
            for each in self.parameters:
                each.clear_gradient()
        return self.parameters


class Lookup(Model):
    def __init__(self):
        self.parameters, self.step = (parameter("table", rand(5, 2)), parameter("b", rand(2))), 0

    def loss(self):
        self.step += 1
        helper, ids = fluid.layer_helper.LayerHelper("lookup"), tensor([1], [self.step], [1], dtype="int64")
        ids.stop_gradient, rows = True, helper.create_variable_for_type_inference("float32")
        inputs, attrs = {"W": self.parameters[0], "Ids": ids}, {"is_sparse": True, "padding_idx": -1}
        helper.append_op(type="lookup_table", inputs=inputs, outputs={"Out": rows}, attrs=attrs)
        return L.reduce_sum(L.square(rows + self.parameters[1]))


@scenario(*OPTIMIZERS, releases=["1.8"])
@scenario(*(kind for kind in OPTIMIZERS if kind != "Adagrad"), releases=["1.6"])  # which resets its sum at each step
def optimizer(kind):
    model = Model(learning_rate=1.0 if kind == "Adadelta" else 0.5)
    made = model.optimizer(getattr(O, kind), **OPTIMIZERS[kind])
    yield model.train(made)
    yield made.state_dict()


@scenario("SGD", "Momentum", "Adagrad", "Adam", "RMSProp", releases=["1.8"])
def sparse(kind):
    model = Lookup()
    yield model.train(model.optimizer(getattr(O, kind), **OPTIMIZERS[kind]))


@scenario(releases=["1.8"])
def sparse_with_clip():
    model, clip = Lookup(), fluid.clip.GradientClipByGlobalNorm(0.5)
    yield model.train(model.optimizer(O.Adam, grad_clip=clip, lazy_mode=True), 2)


@scenario(releases=["2.4"])
def sparse_with_decay():
    """1.8 fails at this."""
    model = Lookup()
    yield model.train(model.optimizer(O.SGD, regularization=fluid.regularizer.L2Decay(0.3)), 2)


@scenario(releases=OLD)
def weight_decay():
    model = Model(regularizer=fluid.regularizer.L1Decay(0.2))
    made = model.optimizer(O.SGD, regularization=fluid.regularizer.L2Decay(0.3))
    yield model.train(made)
    loss = model.loss()
    loss.backward()
    made.minimize(loss)
    yield [each.gradient() for each in model.parameters]


@scenario("Value", "Norm", "GlobalNorm", releases=["1.8"])
def clip(kind):
    for options in ({}, {"need_clip": lambda each: each.name == "w"}):
        with fluid.unique_name.guard(), D.guard():
            model, made = Model(), getattr(fluid.clip, f"GradientClipBy{kind}")(0.3, **options)
            yield model.train(model.optimizer(O.SGD, grad_clip=made, regularization=fluid.regularizer.L2Decay(0.3)))


@scenario("Value", "Norm", "GlobalNorm", releases=["1.6"])
def clip_in_minimize(kind):
    model, clips = Model(), importlib.import_module(f"{fluid.__name__}.dygraph_grad_clip")
    made = getattr(clips, f"GradClipBy{kind}")(*([-0.1, 0.3] if kind == "Value" else [0.3]))
    yield model.train(model.optimizer(O.SGD), grad_clip=made)


@scenario(releases=["1.6", "2.4"])
def list_given_to_minimize():
    """1.8 ignores it."""
    model = Model()
    yield model.train(model.optimizer(O.SGD), parameter_list=[model.parameters[1]])


@scenario(releases=OLD)
def cleared_and_frozen():
    """Momentum goes on moving a parameter whose gradient was cleared."""
    model = Model()
    made = model.optimizer(O.Momentum, momentum=0.9)
    model.train(made, 1)
    model.parameters[1].trainable = False
    yield [each.name for each, _ in made.minimize(model.loss())[1]], model.parameters


@scenario(releases=["1.8"])
def gradient_edited_in_place():
    model = Model()
    loss, made = model.loss(), model.optimizer(O.SGD)
    loss.backward()
    model.parameters[1]._grad_ivar().value().get_tensor().set(np.ones(2, "float32"), fluid.CPUPlace())
    made.minimize(loss)
    yield model.parameters
    made.clear_gradients()
    yield [each.gradient() for each in model.parameters]


@scenario(releases=["1.8"])
def parameter_listed_twice():
    model = Model()
    yield model.train(O.Adam(0.1, parameter_list=[*model.parameters, model.parameters[0]]))


class SignDescent(O.Optimizer):
    def _create_accumulators(self, block, parameters):
        for each in parameters:
            self._add_accumulator("steps", each, shape=[1])

    def _append_optimize_op(self, block, pair):
        L.increment(self._get_accumulator("steps", pair[0]))
        inputs = {"Param": pair[0], "Grad": L.sign(pair[1]), "LearningRate": self._create_param_lr(pair)}
        return block.append_op(type="sgd", inputs=inputs, outputs={"ParamOut": pair[0]}, stop_gradient=True)


class AdamW(O.Adam):
    def apply_optimize(self, loss, startup_program, params_grads):
        result = super().apply_optimize(loss, startup_program, params_grads)
        for each, _ in params_grads:
            L.assign(each * (1 - self._global_learning_rate()), each)
        return result


class Slowed(O.Adam):
    def _create_param_lr(self, pair):
        return super()._create_param_lr(pair) * (0.1 if pair[0].name == "w" else 1.0)


@scenario("SignDescent", "AdamW", "Slowed", releases=OLD)
def subclass(kind):
    model = Model()
    made = model.optimizer(globals()[kind])
    yield model.train(made)
    yield made.state_dict()


class Halving(decays.LearningRateDecay):
    def step(self):
        return 0.5**self.step_num


SCHEDULES = {
    "own": lambda: Halving(1, 2),
    "piecewise": lambda: L.piecewise_decay([2, 4], [0.3, 0.2, 0.1]),
    "natural": lambda: L.natural_exp_decay(0.1, 2, 0.5, staircase=True),
    "exponential": lambda: D.ExponentialDecay(0.1, 3, 0.5, begin=2, step=2),
    "inverse": lambda: L.inverse_time_decay(0.1, 2, 0.5),
    "polynomial": lambda: L.polynomial_decay(0.1, 4, 0.01, 2.0),
    "cycle": lambda: D.PolynomialDecay(0.1, 3, cycle=True),
    "cosine": lambda: L.cosine_decay(0.1, 2, 5),
    "noam": lambda: L.noam_decay(16, 3),
}


@scenario(*SCHEDULES, releases=OLD)
def schedule(kind):
    rate = SCHEDULES[kind]()
    yield type(rate).__name__, [rate() for _ in range(8)], rate.step_num


@scenario(releases=["2.4"])
def warmup():
    """1.8 starts from 0."""
    rate = L.linear_lr_warmup(L.exponential_decay(0.1, 2, 0.5), 4, 0.02, 0.1)
    yield [rate() for _ in range(6)]


@scenario(releases=["1.8"])
def by_epoch():
    for rate in (D.StepDecay(0.5, 2), D.MultiStepDecay(0.5, [1, 4], 0.5), D.LambdaDecay(0.5, lambda at: 0.9**at)):
        for _ in range(5):
            yield rate()
            rate.epoch()
        rate.epoch(1)
        yield rate(), rate.state_dict()


@scenario("min rel", "max abs", releases=["1.8"])
def plateau(modes):
    mode, threshold_mode = modes.split()
    rate = D.ReduceLROnPlateau(1.0, mode, 0.5, 1, False, 0.1, threshold_mode, cooldown=1, min_lr=0.2)
    for loss in (5, 4, 3.9, 3.8, 6, 6, 6.05, 2, 7, 7, 7, 7, 7, 7):
        rate()
        rate.step(tensor(loss))
        yield rate.state_dict()


@scenario(releases=["1.8"])
def current_rate():
    model = Model()
    for rate in (0.02, D.PiecewiseDecay([1], [0.03, 0.01], 0), D.NoamDecay(64, 9), D.StepDecay(0.01, 1)):
        made = model.optimizer(O.SGD, rate)
        for _ in range(3):
            yield made.current_step_lr()
            model.train(made, 1)


@scenario(releases=OLD)
def state_restored():
    model = Model()
    made = model.optimizer(O.Adam, D.ExponentialDecay(0.1, 2, 0.5))
    model.train(made, 2)
    state = {name: each.numpy() if hasattr(each, "numpy") else each for name, each in made.state_dict().items()}
    yield state
    model.train(made, 2)
    made.set_dict(state)
    yield model.train(made, 2)
    with D.guard(), fluid.unique_name.guard():
        model = Model()
        made = model.optimizer(O.Adam, D.ExponentialDecay(0.1, 2, 0.5))
        made.set_dict(state)
        yield model.train(made, 2)


@scenario(releases=OLD)
def loaders():
    def samples():
        return ((np.full(2, at, "float32"), [at]) for at in range(5))

    def described(loader):
        return [[(each.numpy().dtype.name, each.shape, each) for each in batch] for batch in loader()]

    loader = fluid.io.DataLoader.from_generator(capacity=2)
    yield described(loader.set_sample_generator(samples, 2, drop_last=False, places=fluid.CPUPlace()))
    yield described(loader.set_batch_generator(lambda: [(rand(2, 1), np.arange(2))], fluid.CPUPlace()))
    reader = fluid.io.PyReader(capacity=2, iterable=False)
    reader.decorate_sample_list_generator(lambda: [list(samples())], fluid.CPUPlace())
    yield described(reader), described(reader)
