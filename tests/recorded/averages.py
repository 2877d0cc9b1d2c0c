"""What `apply` gives. Record it from the `tests` folder with each release: python -m recorded.averages"""

import json

from recorded.harness import describe, expected_file, expected_of, fluid, stored

L = fluid.layers


def averaged(kind):
    """The weight inside and after `apply`, twice over."""
    weight = L.create_parameter([2], "float32", "w", default_initializer=fluid.initializer.Constant(1.0))
    fluid.optimizer.SGD(0.2).minimize(L.mean(L.square(weight)))
    average = (
        fluid.optimizer.ModelAverage(0.5, 2, 3) if kind == "mean" else fluid.optimizer.ExponentialMovingAverage(0.5)
    )
    getattr(average, "update", lambda: None)()
    executor, seen = fluid.Executor(fluid.CPUPlace()), []
    executor.run(fluid.default_startup_program())
    for _ in range(2):
        for _ in range(3):
            executor.run(fluid.default_main_program())
        with average.apply(executor):
            seen.append(describe(stored("w")))
        seen.append(describe(stored("w")))
    return seen


if __name__ == "__main__":
    import paddle

    assert not fluid.__name__.startswith("oarlock"), "expected values must come from a real release"
    expected = expected_of("averages")
    for kind in ("mean", "ema"):
        with fluid.program_guard(fluid.Program(), fluid.Program()), fluid.scope_guard(fluid.Scope()):
            expected[f"{kind} {paddle.__version__[:3]}"] = averaged(kind)
    expected_file("averages").write_text(json.dumps(expected, sort_keys=True) + "\n")
