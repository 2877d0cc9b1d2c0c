"""2.x's optimizers, schedules, loaders and metric."""

import numpy as np

from recorded.eager import Scenarios, parameter
from recorded.harness import ids, rand
from recorded.samples._operators import P

SCENARIOS = Scenarios()
OPTIMIZERS = {
    "sgd": lambda o, w: o.SGD(0.1, w, 0.2),
    "l1": lambda o, w: o.SGD(0.1, w, P.regularizer.L1Decay(0.2), P.fluid.clip.GradientClipByGlobalNorm(0.5)),
    "momentum": lambda o, w: o.Momentum(0.1, 0.8, w, True, 0.1),
    "adagrad": lambda o, w: o.Adagrad(0.1, 0.01, w, initial_accumulator_value=0.5),
    "adadelta": lambda o, w: o.Adadelta(1.0, 0.01, 0.8, w),
    "rmsprop": lambda o, w: o.RMSProp(0.1, 0.8, 0.01, 0.5, False, w),
    "adam": lambda o, w: o.Adam(0.1, 0.8, 0.9, 0.1, w, 0.1),
    "adamw": lambda o, w: o.AdamW(0.1, 0.8, 0.9, 0.1, w, 0.5, apply_decay_param_fun=lambda name: name == "w"),
    "adamax": lambda o, w: o.Adamax(0.1, 0.8, 0.9, 0.1, w),
    "lamb": lambda o, w: o.Lamb(0.1, 0.3, parameters=w, exclude_from_weight_decay_fn=lambda p: p.name == "b"),
    "scheduled": lambda o, w: o.Adam(o.lr.StepDecay(0.2, 1, 0.5), parameters=w),
    "groups": lambda o, w: o.Adam(0.1, 0.8, parameters=groups(w), weight_decay=0.1),
    "adamw groups": lambda o, w: o.AdamW(0.1, 0.8, parameters=groups(w), weight_decay=0.1),
}
SCHEDULES = (
    """
NoamDecay(4, 3, 2.0); PiecewiseDecay([2, 4], [3, 2, 1]); NaturalExpDecay(2, 0.3); InverseTimeDecay(2, 0.3, 3)
PolynomialDecay(2, 3, 0.5, 2); PolynomialDecay(2, 3, cycle=True); LinearWarmup(0.5, 3, 0, 1); ExponentialDecay(2, 0.5)
LinearWarmup(CosineAnnealingDecay(2, 3), 2, 0, 1); MultiStepDecay(2, [2, 5], 0.5); StepDecay(2, 3)
LambdaDecay(2, lambda t: t + 1); CosineAnnealingDecay(2, 3, 0.5); MultiplicativeDecay(2, lambda t: 1 / t)
OneCycleLR(2, 9); OneCycleLR(2, 10, 4, 0.1, 0.3, 'linear', True); CyclicLR(1, 2, 2, 1, 'triangular2')
CyclicLR(1, 2, 2, None, 'exp_range', 0.9); CyclicLR(1, 2, 2, scale_fn=lambda cycle: 1 / cycle)
""".strip()
    .replace("\n", "; ")
    .split("; ")
)


def groups(weights):
    return [{"params": weights[:1]}, {"params": weights[1:], "learning_rate": 0.5, "weight_decay": 0.4, "beta1": 0.5}]


def model():
    weights = [parameter("w", rand(3, 2)), parameter("b", rand(2))]
    return weights, lambda: P.sum(P.square(P.matmul(P.assign(rand(4, 3)), weights[0]) + weights[1]))


def advance(optimizer):
    getattr(optimizer._learning_rate, "step", lambda: None)()


@SCENARIOS.add(*OPTIMIZERS, releases=["2.4"])
def training(kind):
    weights, loss = model()
    optimizer = OPTIMIZERS[kind](P.optimizer, weights)
    for _ in range(3):
        loss().backward()
        optimizer.step()
        optimizer.clear_grad()
        advance(optimizer)
        yield weights
    yield [optimizer.get_lr(), optimizer.state_dict()]


@SCENARIOS.add(*SCHEDULES, releases=["2.4"])
def schedule(text):
    scheduler = eval(text, dict(vars(P.optimizer.lr)))
    for epoch in [None] * 8 + [2]:
        yield float(scheduler())
        scheduler.step(epoch)
    yield [scheduler.last_epoch, float(scheduler()), sorted(scheduler.state_dict())]


@SCENARIOS.add("min", "max", releases=["2.4"])
def plateau(mode):
    scheduler = P.optimizer.lr.ReduceOnPlateau(1.0, mode, 0.5, 1, 0.1, "abs" if mode == "max" else "rel", 1, 0.2)
    for metric in [5, 4.9, 4.8, 3, 3, 6, 6, 6, 6, 2, 2, 2, 2, 2]:
        scheduler.step(P.to_tensor([float(metric)]))
        yield scheduler()


def dataset(sample, iterable=False):
    class Indexed(P.io.Dataset):
        def __getitem__(self, at):
            return sample(at)

        def __len__(self):
            return 5

    class Iterated(P.io.IterableDataset):
        def __iter__(self):
            info = P.io.get_worker_info()
            return map(sample, range(5) if info is None else range(info.id, 5, info.num_workers))

    return Iterated() if iterable else Indexed()


def pair(at):
    return rand(2, salt=at), at


LOADERS = {
    "pairs": lambda io: io.DataLoader(dataset(pair), batch_size=2),
    "shuffled": lambda io: io.DataLoader(dataset(pair), batch_size=2, shuffle=True, drop_last=True),
    "arrays": lambda io: io.DataLoader(dataset(lambda at: rand(2, salt=at)), batch_size=3),
    "dicts": lambda io: io.DataLoader(dataset(lambda at: {"x": at / 2, "y": [at, str(at)]}), batch_size=3),
    "whole batches": lambda io: io.DataLoader(dataset(lambda at: [rand(2, salt=at)]), batch_size=None),
    "collated": lambda io: io.DataLoader(
        dataset(int), batch_size=3, collate_fn=lambda b: (np.array(b) * 2, np.ones(1))
    ),
    "iterated": lambda io: io.DataLoader(dataset(pair, True), batch_size=2),
    "tensors": lambda io: io.DataLoader(io.TensorDataset([P.to_tensor(rand(3, 2)), P.arange(3)]), batch_size=2),
    "composed": lambda io: io.DataLoader(io.Subset(io.ComposeDataset([dataset(pair), dataset(int)]), [4, 1])),
    "workers": lambda io: io.DataLoader(dataset(pair), batch_size=2, num_workers=2),
}


def typed(batch):
    if isinstance(batch, dict):
        return {key: typed(item) for key, item in batch.items()}
    return (
        list(map(typed, batch)) if isinstance(batch, (list, tuple)) else [str(getattr(batch, "dtype", ""))[-2:], batch]
    )


@SCENARIOS.add(*LOADERS, releases=["2.4"])
def loading(kind):
    np.random.seed(1)
    yield from map(typed, LOADERS[kind](P.io)())


@SCENARIOS.add(releases=["2.4"])
def sampling():
    np.random.seed(1)
    samplers = [P.io.RandomSampler(range(5), True, 7), P.io.WeightedRandomSampler(np.array([1.0, 0, 3, 2]), 3, False)]
    samplers += [P.io.BatchSampler(sampler=P.io.SequenceSampler(range(5)), batch_size=2)]
    samplers += [
        P.io.DistributedBatchSampler(range(11), 2, 2, 1, True),
        P.io.DistributedBatchSampler(range(9), 2, 2, 0, False, True),
    ]
    for sampler in samplers:
        yield [list(sampler), list(sampler)]
    yield list(map(len, samplers[2:]))


@SCENARIOS.add(releases=["2.4"])
def accuracy():
    metric, scores, labels = P.metric.Accuracy((1, 2)), P.to_tensor(rand(6, 3)), P.to_tensor(ids(6, 1, below=3))
    yield [P.metric.accuracy(scores, labels, 2), metric.name(), metric.accumulate()]
    yield metric.update(metric.compute(scores, labels))
    yield [metric.update(metric.compute(scores[:2], P.eye(2, 3))), metric.accumulate()]
