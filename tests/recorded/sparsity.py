"""n:m masks and pruned training. Record them from the `tests` folder with 2.4: python -m recorded.sparsity"""

import json
import warnings

import numpy as np

from recorded.harness import expected_file, fluid, rand

try:
    from oarlock import paddle
except ImportError:
    import paddle

ALGORITHMS = ["mask_1d", "mask_2d_greedy", "mask_2d_best"]
SHAPES = [(7,), (8, 8), (5, 10), (2, 3, 6), (2, 3, 5, 2)]
PATTERNS = [(2, 4), (1, 4), (1, 3)]
FEED = {"image": rand(6, 4, 3, 3), "target": rand(6, 3)}


def bits(mask):
    return "".join(str(int(each)) for each in np.asarray(mask).flat)


def masks(algorithm):
    """Each mask, and what both checks say of it."""
    sparsity, seen = fluid.contrib.sparsity, {}
    for shape in SHAPES:
        for n, m in PATTERNS:
            # Paddle's mask_2d_best adds up signed values.
            values = rand(*shape, low=-1.0 if shape == (8, 8) and algorithm != "mask_2d_best" else 0.1)
            mask = sparsity.create_mask(values, sparsity.MaskAlgo[algorithm.upper()], n, m)
            checks = [sparsity.check_sparsity(mask, check, n, m) for check in sparsity.CheckMethod]
            seen[f"{shape} {n}:{m}"] = [bits(mask), mask.dtype.name, *checks, sparsity.calculate_density(mask)]
    return seen


def network():
    def start(*shape):
        return paddle.ParamAttr(initializer=paddle.nn.initializer.Assign(rand(*shape)))

    nn = paddle.nn
    return nn.Sequential(
        nn.Conv2D(4, 4, 2, weight_attr=start(4, 4, 2, 2)),
        nn.Flatten(),
        nn.Linear(16, 8, start(16, 8)),
        nn.Tanh(),
        nn.Linear(8, 2, start(8, 2)),
        nn.Linear(2, 3, start(2, 3)),
    )


def trained(algorithm, eager):
    """The masks, the losses and the last weights. One layer is excluded, and one is too narrow."""
    asp, model = paddle.incubate.asp, network()
    asp.set_excluded_layers(["linear_1"])
    optimizer = asp.decorate(paddle.optimizer.Momentum(0.05, parameters=model.parameters(), weight_decay=0.01))

    def loss_of(image, target):
        return paddle.mean((model(image) - target) ** 2)

    def step():
        if not eager:
            return executor.run(feed=FEED, fetch_list=[declared])[0]
        loss = loss_of(*map(paddle.to_tensor, FEED.values()))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss.numpy()

    if not eager:
        declared = loss_of(*(paddle.static.data(name, [None, *each.shape[1:]]) for name, each in FEED.items()))
        optimizer.minimize(declared)
        executor = fluid.Executor(fluid.CPUPlace())
        executor.run(fluid.default_startup_program())
    losses = [step().item()]  # so that the pruned weights have momentum
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = asp.prune_model(model, mask_algo=algorithm)
    losses += [step().item() for _ in range(4)]
    weights = {each.name: np.array(each.numpy() if eager else each.get_value()) for each in model.parameters()}
    names = optimizer.state_dict() if eager else [each.name for each in fluid.default_main_program().all_parameters()]
    return {
        "masks": {name: bits(mask) for name, mask in found.items()},
        "losses": losses,
        "weights": {name: [round(value, 7) for value in each.ravel().tolist()] for name, each in weights.items()},
        "saved": sorted(name for name in names if "mask" in name),
    }


if __name__ == "__main__":
    assert paddle.__name__ == "paddle", "expected values must come from a real release"
    expected = {algorithm: masks(algorithm) for algorithm in ALGORITHMS}
    for algorithm in ALGORITHMS[:2]:
        programs = fluid.program_guard(fluid.Program(), fluid.Program())
        with programs, fluid.scope_guard(fluid.Scope()), fluid.unique_name.guard():
            expected[f"trained {algorithm}"] = trained(algorithm, eager=False)
    expected_file("sparsity").write_text(json.dumps(expected, sort_keys=True) + "\n")
