"""Sparse gradients whose rows change from step to step, which tells a sparse update from a dense one."""

from recorded.harness import Sample, fluid, ints

L, opt, clip, decay = fluid.layers, fluid.optimizer, fluid.clip, fluid.regularizer
SIZE = [7, 2]


def look_up(words, is_sparse=True, **attr):
    return L.embedding(words, SIZE, is_sparse, param_attr=fluid.ParamAttr("table", **attr))


def twice(words):
    return look_up(words) * look_up(L.reverse(words, 0))


def tied(words):
    looked_up = look_up(words)
    return L.matmul(looked_up, fluid.default_main_program().global_block().var("table"), transpose_y=True)


def trained(make_optimizer, embed=look_up, attach=None, edit=None):
    """One id comes twice in each step, each step has other ids, and row 0 is never used."""

    def build(words):
        moved = L.elementwise_add(words, L.autoincreased_step_counter())
        loss, optimizer = L.mean(L.square(L.fc(embed(moved), 1) - 1)), make_optimizer()
        if attach:
            clip.set_gradient_clip(attach())
        pairs = optimizer.backward(loss)
        optimizer.apply_gradients([(p, edit(g) if edit and p.name == "table" else g) for p, g in pairs])
        return loss

    return Sample(build, ints([0], [3], [0], [1]), steps=3)


def lazy_adam(**options):
    return lambda: opt.Adam(0.1, epsilon=0.01, lazy_mode=True, **options)


OPTIMIZERS = {
    "SGD": lambda: opt.SGD(0.3),
    "Momentum": lambda: opt.Momentum(0.1, 0.8),
    "Momentum nesterov": lambda: opt.Momentum(0.1, 0.8, use_nesterov=True),
    "Adagrad": lambda: opt.Adagrad(0.1, 0.01),
    "Adam": lambda: opt.Adam(0.1, epsilon=0.01),
    "Adam lazy": lazy_adam(),
    "RMSProp": lambda: opt.RMSProp(0.01, epsilon=0.01, momentum=0.5),
    "RMSProp centered": lambda: opt.RMSProp(0.01, 0.8, 0.01, 0.5, True),
}
CLIPS = {
    "value": lambda: clip.GradientClipByValue(0.1),
    "a range without 0": lambda: clip.GradientClipByValue(0.2, 0.05),
    "norm": lambda: clip.GradientClipByNorm(0.1),
    "global norm": lambda: clip.GradientClipByGlobalNorm(0.1),
}

SAMPLES = {
    **{name: trained(make) for name, make in OPTIMIZERS.items()},
    "used twice": trained(lazy_adam(), twice),
    "used twice, with Adagrad": trained(OPTIMIZERS["Adagrad"], twice),
    "sparse plus dense": trained(lazy_adam(), lambda words: look_up(words) * look_up(L.reverse(words, 0), False)),
    "tied to a product": trained(lazy_adam(), tied),
    "ids of any shape": trained(lazy_adam(), lambda words: fluid.embedding(words, SIZE, True, padding_idx=3)),
    **{
        f"clipped by {name}": trained(lambda make=make: lazy_adam(grad_clip=make())(), twice)
        for name, make in CLIPS.items()
    },
    **{f"{name} attached": trained(lazy_adam(), attach=CLIPS[name]) for name in ("value", "norm", "global norm")},
    "L2 decay": trained(lazy_adam(regularization=decay.L2Decay(0.1))),
    "L1 decay": trained(lambda: opt.Adagrad(0.1, regularization=decay.L1Decay(0.1))),
    "its own rate and decay": trained(
        lambda: opt.SGD(0.3), lambda words: look_up(words, learning_rate=0.5, regularizer=decay.L2Decay(0.2))
    ),
    "clipped, then decayed": trained(lazy_adam(regularization=decay.L1Decay(0.1), grad_clip=CLIPS["global norm"]())),
    # Paddle has no sparse form of these two, but weight decay makes the gradient dense.
    "Adamax with decay": trained(lambda: opt.Adamax(0.1, regularization=decay.L2Decay(0.1))),
    "Adadelta with decay": trained(lambda: opt.Adadelta(1.0, 0.01, regularization=decay.L2Decay(0.1))),
    "multiplied": trained(lazy_adam(), edit=lambda grad: grad * L.fill_constant([1], "float32", 3)),
    "added to itself": trained(lazy_adam(), edit=lambda grad: L.sums([grad, grad])),
    "assigned": trained(lazy_adam(), edit=L.assign),
    "squared": trained(lazy_adam(), edit=lambda grad: L.square(L.merge_selected_rows(grad))),
    "absolute": trained(lazy_adam(), edit=lambda grad: L.sqrt(L.abs(L.merge_selected_rows(grad)))),
}
