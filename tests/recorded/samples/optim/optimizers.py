"""The rarer optimizers, the wrappers, the averages and weight normalisation."""

from recorded.harness import Sample, fluid, ints, rand
from recorded.samples._operators import P
from recorded.samples.optim import sparse
from recorded.samples.optim.training import ROWS, WORDS, small_loss, trained

L, opt = fluid.layers, fluid.optimizer
A = rand(2, 3)


def lamb(**options):
    return lambda: opt.Lamb(0.1, 0.2, 0.8, 0.9, 0.01, **options)


def is_bias(param):
    return ".b_" in param.name


def noiseless_dpsgd():
    return opt.Dpsgd(0.1, 0.5, 4.0, 0.0)


def on_2_4(make_optimizer, sparse=False):
    """The weights are given, because 2.4 draws other random numbers."""

    def weight(*shape):
        return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(rand(*shape)))

    def loss(x):
        if sparse:
            x = L.embedding(x + L.autoincreased_step_counter(), [7, 3], True, param_attr=weight(7, 3))
        return L.mean(L.square(L.fc(x, 2, param_attr=weight(3, 2), act="tanh") - 1))

    return trained(make_optimizer, loss, WORDS if sparse else ROWS, release="2.4")


def in_float64(x):
    return small_loss(L.cast(x, "float64"))


def proximal(op_type, **attrs):
    def build(x):
        loss = small_loss(x)
        for param, grad in fluid.backward.append_backward(loss):
            inputs = {"Param": param, "Grad": grad, "LearningRate": L.fill_constant([1], "float32", 0.2)}
            outputs = {"ParamOut": param}
            if op_type == "proximal_adagrad":
                moment = L.create_global_var(param.shape, 0.1, "float32", True, name=param.name + "_moment")
                inputs["Moment"] = outputs["MomentOut"] = moment
            loss.block.append_op(type=op_type, inputs=inputs, outputs=outputs, attrs=attrs)
        return loss

    return Sample(build, ROWS, steps=3)


def averaged(average, steps=3):
    def build(x):
        loss = small_loss(x, bias_attr=fluid.ParamAttr(do_model_average=False))
        opt.SGD(0.1).minimize(loss)
        average()
        return loss

    return Sample(build, ROWS, steps=steps)


def warming_ema():
    opt.ExponentialMovingAverage(0.3, L.cast(L.autoincreased_step_counter(), "float32"), "slow").update()


def recomputed(x):
    hidden = [x]
    for _ in range(4):
        hidden.append(L.tanh(L.softplus(L.fc(hidden[-1], 3, act="tanh"))))
    loss, optimizer = L.mean(L.square(hidden[-1] - 1)), opt.RecomputeOptimizer(opt.Momentum(0.1, 0.5))
    optimizer._set_checkpoints(hidden[2:])
    optimizer.minimize(loss)
    return loss


def normalized(dim):
    def build(x):
        loss = L.mean(L.square(L.conv2d(x, 3, 2, param_attr=fluid.WeightNormParamAttr(dim, learning_rate=0.5)) - 1))
        opt.SGD(0.3).minimize(loss)
        return loss

    return Sample(build, rand(2, 2, 3, 3), steps=2)


def lookahead():
    return opt.LookaheadOptimizer(opt.SGD(0.2), 0.3, 2)


def trained_by_adamw(sparse):
    def build(rows):
        start = fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(A))
        loss = P.mean(P.square(fluid.embedding(rows, [2, 3], sparse, param_attr=start)))
        P.optimizer.AdamW(0.1, 0.8, 0.9, 0.01, weight_decay=0.5, lazy_mode=sparse).minimize(loss)
        return loss

    return Sample(build, ints(1, 1), steps=3, release="2.4")


SAMPLES = {
    "Lamb": trained(lamb()),
    "Lamb with exclusions": trained(lamb(exclude_from_weight_decay_fn=is_bias)),
    "Lamb sparse": sparse.trained(lamb()),
    "Lamb 2.4": on_2_4(lamb()),
    "LARS": trained(lambda: opt.LarsMomentum(0.5, 0.8, 0.1, 0.2)),
    "LARS without decay": trained(lambda: opt.LarsMomentum(0.5, 0.8, 0.1, 0.0)),
    "LARS 2.4": on_2_4(lambda: opt.LarsMomentum(0.2, 0.8, 0.1, 0.2, exclude_from_weight_decay=[".b_"], epsilon=0.1)),
    "Dpsgd": trained(noiseless_dpsgd),
    "Dpsgd float64": trained(noiseless_dpsgd, in_float64),
    "DecayedAdagrad": trained(lambda: opt.DecayedAdagrad(0.1, 0.8, 0.01)),
    "Ftrl": trained(lambda: opt.Ftrl(0.3, 0.05, 0.05)),  # 1.8 takes l1 for l2
    "Ftrl power": trained(lambda: opt.Ftrl(0.3, lr_power=-0.3)),
    "Ftrl sparse": on_2_4(lambda: opt.Ftrl(0.3, 0.01, 0.02), sparse=True),
    "Ftrl 2.4": on_2_4(lambda: opt.Ftrl(0.3, 0.2, 0.05)),
    "proximal_gd": proximal("proximal_gd", l1=0.3, l2=0.2),
    "proximal_adagrad": proximal("proximal_adagrad", l1=0.3, l2=0.2),
    "ModelAverage": averaged(lambda: opt.ModelAverage(0.7, 2, 3), steps=9),
    "EMA": averaged(lambda: opt.ExponentialMovingAverage(0.8).update()),
    "EMA warming up": averaged(warming_ema, steps=4),
    "Lookahead 2.4": on_2_4(lookahead),
    "Recompute": Sample(recomputed, ROWS, steps=2),
    **{f"weight norm over {dim}": normalized(dim) for dim in (None, 0, 1, 3)},
    "adamw": trained_by_adamw(False),
    "adamw on sparse rows": trained_by_adamw(True),
}
