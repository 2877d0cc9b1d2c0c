"""Paddle has no float16 product on the CPU, so it is on the black list, and these compare the loss scaling."""

from recorded.harness import Sample, fluid, rand
from recorded.samples._operators import L


def scaled(release, **options):
    def build(x):
        amp = fluid.contrib.mixed_precision
        step = L.increment(L.create_global_var([1], 0, "float32", persistable=True, name="step"))
        overflows = L.cast(L.logical_and(step > 4, step < 10), "float32")
        weight = fluid.ParamAttr(initializer=fluid.initializer.Constant(0.3))
        loss = L.mean(L.square(L.fc(x, 2, param_attr=weight, bias_attr=False)))
        lists = amp.AutoMixedPrecisionLists(custom_black_list={"mul"})
        optimizer = amp.decorate(fluid.optimizer.SGD(0.1), lists, **options)
        # With this factor the gradients overflow, and the loss that is fetched does not.
        factor = L.exp(overflows * 100) if options.get("use_dynamic_loss_scaling", True) else 1.0
        optimizer.minimize(loss * factor)
        return [loss, optimizer.get_loss_scaling()]

    return Sample(build, rand(4, 3), steps=12, release=release)


BRISK = {
    "init_loss_scaling": 8.0,
    "incr_every_n_steps": 2,
    "decr_every_n_nan_or_inf": 1,
    "incr_ratio": 3.0,
    "decr_ratio": 0.25,
}

SAMPLES = {
    "1.8": scaled("1.8", **BRISK),
    "1.8 by default": scaled("1.8"),
    "1.8 fixed": scaled("1.8", init_loss_scaling=64.0, use_dynamic_loss_scaling=False),
    "1.6 by default": scaled("1.6"),
    "2.4": scaled("2.4", **BRISK),
    "2.4 by default": scaled("2.4"),
}
