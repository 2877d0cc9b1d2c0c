"""Optimizers that wrap or extend others, and those that came with 2.6."""

from recorded.eager import Scenarios
from recorded.harness import rand
from recorded.samples._operators import P

SCENARIOS = Scenarios()
BOTH = ("2.4", "2.6")


def model():
    starts = {"w": rand(3, 2), "b": rand(2)}
    attrs = [P.ParamAttr(name, P.nn.initializer.Assign(start)) for name, start in starts.items()]
    weights = [P.create_parameter(list(starts[attr.name].shape), "float32", attr=attr) for attr in attrs]
    return weights, lambda: P.sum(P.square(P.matmul(P.assign(rand(4, 3)), weights[0]) + weights[1]))


def steps(loss, count, *optimizers):
    for _ in range(count):
        loss().backward()
        for optimizer in optimizers:
            optimizer.step()
        optimizers[0].clear_grad()


@SCENARIOS.add(releases=BOTH)
def look_ahead():
    weights, loss = model()
    steps(loss, 7, P.incubate.LookAhead(P.optimizer.Adam(0.1, parameters=weights), 0.3, 3))
    yield weights


@SCENARIOS.add(releases=BOTH)
def model_average():
    weights, loss = model()
    average = P.incubate.ModelAverage(0.5, weights, 2, 3)
    steps(loss, 7, P.optimizer.SGD(0.01, weights), average)
    with average.apply():
        yield [each.numpy() for each in weights]
    yield weights


@SCENARIOS.add(releases=BOTH)
def subclass():
    class Halving(P.optimizer.AdamW):
        def _append_optimize_op(self, block, param_and_grad):
            param = param_and_grad[0]
            param.optimize_attr["learning_rate"] = 0.5 if self._apply_decay_param_fun(param.name) else 1.0
            return super()._append_optimize_op(block, param_and_grad)

    weights, loss = model()
    optimizer = Halving(0.1, parameters=weights, apply_decay_param_fun=lambda name: name == "w")
    steps(loss, 3, optimizer)
    yield weights, optimizer._get_accumulator(optimizer._moment1_acc_str, weights[1])


@SCENARIOS.add("Adadelta", "Lamb", releases=BOTH)
def defaults(kind):
    weights, loss = model()
    steps(loss, 2, getattr(P.optimizer, kind)(parameters=weights))
    yield weights


@SCENARIOS.add(releases=["2.6"])
def always_adapt():
    weights, loss = model()
    steps(loss, 2, P.optimizer.Lamb(0.1, 0.0, parameters=weights, always_adapt=True))
    yield weights


@SCENARIOS.add(None, "strong_wolfe", releases=["2.6"])
def lbfgs(search):
    weights, loss = model()
    optimizer = P.optimizer.LBFGS(0.5, 2, line_search_fn=search, parameters=weights)

    def closure():
        optimizer.clear_grad()
        value = loss()
        value.backward()
        return value

    yield [round(optimizer.step(closure).item(), 3) for _ in range(3)]


@SCENARIOS.add(releases=["2.6"])
def schedules():
    lr = P.optimizer.lr
    for schedule in (lr.LinearLR(2, 4, 0.25, 0.5), *(lr.CosineAnnealingWarmRestarts(2, 2, k, 0.5) for k in (1, 2))):
        yield [schedule.step() or schedule() for _ in range(8)]
