from recorded.harness import Sample, fluid, ids, ints, rand

L, opt, clip, decay = fluid.layers, fluid.optimizer, fluid.clip, fluid.regularizer
ROWS, WORDS = rand(4, 3), ints([1], [3], [1], [0])


def small_loss(x, **first_layer):
    return L.mean(L.square(L.fc(L.fc(x, 2, act="tanh", **first_layer), 1) - 1))


def sparse_loss(words):
    looked_up = [L.embedding(words, [5, 2], is_sparse=True, padding_idx=0, param_attr="table") for _ in range(2)]
    return L.mean(L.square(L.fc(looked_up[0] * 2 + looked_up[1], 1) - 1))


def trained(make_optimizer, make_loss=small_loss, feed=ROWS, **options):
    def build(x):
        loss = make_loss(x)
        make_optimizer().minimize(loss)
        return loss

    return Sample(build, feed, steps=3, **options)


def sparse(make_optimizer, **options):
    return trained(make_optimizer, sparse_loss, WORDS, **options)


def scheduled(make_rate):
    def build(x):
        rate = make_rate()
        opt.SGD(rate).minimize(small_loss(x))
        return L.reshape(rate, [1])

    return Sample(build, ROWS, steps=8)


def clipped_beforehand(make_clip):
    def loss(x):
        result = small_loss(x)
        clip.set_gradient_clip(make_clip())
        return result

    return loss


def error_clipped(x):
    hidden = L.fc(x, 2)
    hidden.error_clip = clip.ErrorClipByValue(0.05)
    return L.mean(L.square(hidden - 1))


def partly_trained(x):
    loss = small_loss(x)
    opt.SGD(0.1).minimize(loss, parameter_list=["fc_0.w_0", "fc_0.b_0", "fc_1.b_0"], no_grad_set={"fc_0.b_0"})
    return loss


def stopped(x):
    hidden = L.fc(x, 2)
    hidden.stop_gradient = True
    return L.mean(L.square(L.fc([hidden, x], 1)))


def two_optimizers(x):
    hidden = L.fc(L.fc(x, 2), 2, act="tanh")
    losses = [L.mean(L.square(L.fc(hidden, 1) - goal)) for goal in (1, -1)]
    opt.SGD(0.5).minimize(losses[0])
    opt.Adam(0.1).minimize(losses[1])
    return losses


def network(image, label):
    features = L.batch_norm(L.conv2d(image, 3, 3, padding=1, bias_attr=False), act="relu")
    features = L.pool2d(features + L.conv2d(features, 3, 1, act="tanh"), 2, "max", 2)
    features = L.dropout(L.reshape(features, [-1, 12]), 0.25, seed=7)
    chances = L.fc(L.layer_norm(features), 3, act="softmax")
    loss = L.mean(L.cross_entropy(chances, label))
    accuracy = L.accuracy(chances, label)
    opt.Momentum(L.exponential_decay(0.1, 2, 0.5), 0.9, regularization=decay.L2Decay(0.01)).minimize(loss)
    return loss, accuracy


def gradient_penalty(x):
    hidden = L.leaky_relu(L.fc(x, 4), 0.2)
    (slope,) = fluid.gradients(L.square(L.fc(hidden, 1)), x)
    return L.mean(L.square(slope))


def double_at_even_steps(rate, step):
    with L.Switch() as switch, switch.case(L.equal(step % 2, L.zeros([1], "int64"))):
        L.assign(rate * 2, rate)


def switched_rate():
    step, rate = L.autoincreased_step_counter(), L.create_global_var([1], 0.5, "float32", True, name="rate")
    with L.Switch() as switch:
        with switch.case(step < 3):
            L.assign(step.astype("float32") * 0.01, rate)
        with switch.case(step < 7):
            double_at_even_steps(rate, step)
        with switch.default():
            L.fill_constant([1], "float32", 0.001, out=rate)
    return rate


def cloned_for_testing(x):
    """Counts the operators in a test clone, before and after `minimize`."""
    loss, rate = L.mean(L.fc(x, 1)), L.exponential_decay(0.1, 2, 0.5)
    before = fluid.default_main_program().clone(for_test=True)
    opt.SGD(rate).minimize(loss)
    after = fluid.default_main_program().clone(for_test=True)
    return L.assign(ints(*(len(each.global_block().ops) for each in (before, after))))


def attention(heads):
    def loss(x):
        return L.mean(L.square(fluid.nets.scaled_dot_product_attention(x, x * 2, x + 1, heads)))

    return Sample(loss, rand(2, 3, 4))


ADAM = {"learning_rate": 0.1, "epsilon": 0.01}
OWN = fluid.ParamAttr(learning_rate=0.3, regularizer=decay.L1Decay(0.2))

SAMPLES = {
    "SGD": trained(lambda: opt.SGD(0.1)),
    "SGD float64": trained(lambda: opt.SGD(0.1), feed=ROWS.astype("float64")),
    "Momentum": trained(lambda: opt.Momentum(0.1, 0.8, name="mine")),
    "Momentum nesterov": trained(lambda: opt.Momentum(0.1, 0.8, use_nesterov=True)),
    "Adagrad": trained(lambda: opt.Adagrad(0.1, 0.01, initial_accumulator_value=0.2)),
    "Adam": trained(lambda: opt.Adam()),
    "Adam with a large epsilon": trained(lambda: opt.Adam(**ADAM, beta1=0.5, beta2=0.9)),
    "Adam with tensors for betas": trained(
        lambda: opt.Adam(0.1, L.fill_constant([1], "float32", 0.6), L.fill_constant([1], "float32", 0.7))
    ),
    "Adamax": trained(lambda: opt.Adamax(**ADAM, beta1=0.5, beta2=0.9)),
    "Adadelta": trained(lambda: opt.Adadelta(1.0, 0.01, 0.8)),
    "RMSProp": trained(lambda: opt.RMSProp(0.01)),
    "RMSProp centered": trained(lambda: opt.RMSProp(0.01, 0.8, 0.01, 0.5, True)),
    "sparse SGD": sparse(lambda: opt.SGD(0.1)),
    "sparse Momentum": sparse(lambda: opt.Momentum(0.1, 0.8)),
    "sparse Adagrad": sparse(lambda: opt.Adagrad(0.1)),
    "sparse Adam": sparse(lambda: opt.Adam(**ADAM)),
    "sparse Adam lazy": sparse(lambda: opt.Adam(**ADAM, lazy_mode=True)),
    "sparse RMSProp": sparse(lambda: opt.RMSProp(0.01, momentum=0.5)),
    "sparse with decay": sparse(lambda: opt.Adam(**ADAM, regularization=decay.L2Decay(0.1))),
    "sparse clipped by value": sparse(lambda: opt.Adam(**ADAM, grad_clip=clip.GradientClipByValue(0.1))),
    "sparse clipped by norm": sparse(lambda: opt.SGD(0.5, grad_clip=clip.GradientClipByNorm(0.1))),
    "sparse clipped by global norm": sparse(lambda: opt.Adam(**ADAM, grad_clip=clip.GradientClipByGlobalNorm(0.1))),
    "a parameter's own rate and decay": trained(
        lambda: opt.Adam(**ADAM, regularization=decay.L2Decay(0.3)), lambda x: small_loss(x, param_attr=OWN)
    ),
    "a frozen parameter": trained(
        lambda: opt.Adam(**ADAM), lambda x: small_loss(x, bias_attr=fluid.ParamAttr(trainable=False))
    ),
    "clipped by value, then decayed": trained(
        lambda: opt.SGD(0.5, regularization=decay.L2Decay(0.3), grad_clip=clip.GradientClipByValue(0.2, -0.1))
    ),
    "clipped by norm": trained(lambda: opt.SGD(0.5, grad_clip=clip.GradientClipByNorm(0.3))),
    "clipped by global norm": trained(
        lambda: opt.SGD(0.5, grad_clip=clip.GradientClipByGlobalNorm(0.3, need_clip=lambda p: ".w" in p.name))
    ),
    "set_gradient_clip": trained(lambda: opt.SGD(0.5), clipped_beforehand(lambda: clip.GradientClipByGlobalNorm(0.3))),
    "error clip": trained(lambda: opt.SGD(0.5), error_clipped),
    "parameter_list and no_grad_set": Sample(partly_trained, ROWS, steps=2),
    "stop_gradient": trained(lambda: opt.SGD(0.1), stopped),
    "two optimizers": Sample(two_optimizers, ROWS, steps=3),
    "gradient penalty": trained(lambda: opt.SGD(0.05), gradient_penalty),
    "network": Sample(network, rand(4, 2, 4, 4), ids(4, 1, below=3), steps=3, tolerance=1e-4),
    "attention": attention(1),
    "attention with heads": attention(2),
    "exponential_decay": scheduled(lambda: L.exponential_decay(0.1, 3, 0.5)),
    "exponential_decay in stairs": scheduled(lambda: L.exponential_decay(0.1, 3, 0.5, True)),
    "natural_exp_decay": scheduled(lambda: L.natural_exp_decay(0.1, 3, 0.5, True)),
    "inverse_time_decay": scheduled(lambda: L.inverse_time_decay(0.1, 3, 0.5)),
    "polynomial_decay": scheduled(lambda: L.polynomial_decay(0.1, 5, 0.01, 2.0)),
    "polynomial_decay in cycles": scheduled(lambda: L.polynomial_decay(0.1, 3, 0.01, cycle=True)),
    "piecewise_decay": scheduled(lambda: L.piecewise_decay([2, 5], [0.1, 0.05, 0.01])),
    "a schedule with Switch": scheduled(switched_rate),
    "a schedule in a test clone": Sample(cloned_for_testing, ROWS, steps=2),
    "noam_decay": scheduled(lambda: L.noam_decay(16, 4, 0.5)),
    "cosine_decay": scheduled(lambda: L.cosine_decay(0.1, 2, 5)),
    "linear_lr_warmup": scheduled(lambda: L.linear_lr_warmup(0.1, 4, 0.0, 0.08)),
    "linear_lr_warmup of a schedule": scheduled(
        lambda: L.linear_lr_warmup(L.piecewise_decay([5], [0.1, 0.01]), 3, 0.02, 0.1)
    ),
}
