"""A worker that trains the problem in each of Paddle's ways. It writes what it found to `<rank>.pickle`."""

import functools
import os
import pickle
import re

import numpy as np
import paddle
import paddle.fluid as fluid
import problem
import torch
from paddle.fluid.incubate.fleet import collective as old_fleet
from paddle.fluid.incubate.fleet.base import role_maker
from paddle.fluid.layers import collective

import oarlock
from oarlock.distributed import collectives

L, D = fluid.layers, fluid.dygraph
ENV = D.parallel.Env()
RANK, COUNT, PLACE = ENV.local_rank, ENV.nranks, fluid.CUDAPlace(ENV.dev_id)


def attr(name):
    return fluid.ParamAttr(name, fluid.initializer.NumpyArrayInitializer(problem.first_weights(RANK)[name]))


def momentum(clip=False, **options):
    clip = fluid.clip.GradientClipByGlobalNorm(problem.LONGEST) if clip else None
    return fluid.optimizer.Momentum(problem.RATE, problem.MOMENTUM, grad_clip=clip, **options)


def static_loss(sparse):
    ids, targets = L.data("ids", [1], dtype="int64"), L.data("targets", [1])
    hidden = L.tanh(L.embedding(ids, problem.SHAPES["table"], is_sparse=sparse, param_attr=attr("table")))
    return L.mean(L.square(L.fc(hidden, 1, param_attr=attr("w"), bias_attr=attr("b")) - targets))


def feed(step):
    return dict(zip(("ids", "targets"), problem.batch(step, RANK, COUNT)))


def scope_weights(names=problem.SHAPES):
    return {name: np.array(fluid.global_scope().find_var(name).get_tensor()) for name in names}


def started():
    exe = fluid.Executor(PLACE)
    exe.run(fluid.default_startup_program())
    return exe


def fleet_1(loss, optimizer, **options):
    old_fleet.fleet.init(role_maker.PaddleCloudRoleMaker(is_collective=True))
    strategy = old_fleet.DistributedStrategy()
    vars(strategy).update(options)
    old_fleet.fleet.distributed_optimizer(optimizer, strategy).minimize(loss)
    return old_fleet.fleet.main_program


def fleet_2(loss, optimizer, **options):
    fleet = paddle.distributed.fleet
    fleet.init(is_collective=True)
    strategy = fleet.DistributedStrategy()
    for name, value in options.items():
        setattr(strategy, name, value)
    fleet.distributed_optimizer(optimizer, strategy).minimize(loss)
    return fluid.default_main_program()


def nccl2(loss, optimizer, places=None):
    optimizer.minimize(loss)
    config, build = fluid.DistributeTranspilerConfig(), fluid.BuildStrategy()
    config.mode, build.num_trainers, build.trainer_id = "nccl2", COUNT, RANK
    endpoints = os.environ["PADDLE_TRAINER_ENDPOINTS"]
    fluid.DistributeTranspiler(config).transpile(RANK, trainers=endpoints, current_endpoint=ENV.current_endpoint)
    return fluid.CompiledProgram(fluid.default_main_program()).with_data_parallel(loss.name, build, places=places)


def recomputing(loss, optimizer):
    return fleet_2(loss, optimizer, recompute=True, recompute_configs={"checkpoints": [loss.op.input("X")[0]]})


def merging_strategy():
    strategy = paddle.distributed.fleet.DistributedStrategy()
    strategy.gradient_merge, strategy.gradient_merge_configs = True, {"k_steps": 2}
    paddle.distributed.fleet.init(is_collective=True, strategy=strategy)
    return paddle.distributed.fleet


def quarter_batches():
    return [problem.batch(step, 2 * RANK + half, 2 * COUNT) for step in range(problem.STEPS) for half in (0, 1)]


def static_merging(sparse):
    merging_strategy().distributed_optimizer(momentum()).minimize(static_loss(sparse))
    exe = started()
    for ids, targets in quarter_batches():
        exe.run(feed={"ids": ids, "targets": targets})
    return scope_weights()


def dygraph_merging(sparse):
    oarlock.configure(release="2.4")
    with D.guard(PLACE):
        fleet = merging_strategy()
        model = fleet.distributed_model(Net(sparse))
        optimizer = paddle.optimizer.Momentum(problem.RATE, problem.MOMENTUM, parameters=model.parameters())
        optimizer = fleet.distributed_optimizer(optimizer)
        for batch in quarter_batches():
            with model.no_sync():
                model(*batch).backward()
            fleet.utils.hybrid_parallel_util.fused_allreduce_gradients(model.parameters(), None)
            optimizer.step()
            optimizer.clear_grad()
        return model_weights(model)


def static(distribute, sparse, clip=False, optimize=True):
    oarlock.configure(optimize=optimize)
    loss = static_loss(sparse)
    program, exe = distribute(loss, momentum(clip)), started()
    for step in range(problem.STEPS):
        exe.run(program, feed(step), [loss] if RANK == 0 else [])
    return scope_weights()


class Net(D.Layer):
    def __init__(self, sparse):
        super().__init__()
        self.table = D.Embedding(size=problem.SHAPES["table"], is_sparse=sparse, param_attr=attr("table"))
        self.head = self.new_head()

    def new_head(self):
        return D.Linear(problem.WIDTH, 1, attr("w"), attr("b"))

    def forward(self, ids, targets):
        hidden = L.tanh(L.reshape(self.table(D.to_variable(ids)), [-1, problem.WIDTH]))
        return L.mean(L.square(self.head(hidden) - D.to_variable(targets)))


class LazyNet(Net):
    def new_head(self):
        return D.FC("head", 1, param_attr=attr("w"), bias_attr=attr("b"))


def model_weights(model):
    return {re.split("[/.]", each.name)[-1]: each.numpy() for each in model.parameters()}


def dygraph(release, sparse, net=Net):
    oarlock.configure(release=release)
    with D.guard(PLACE):
        model, optimizer = D.parallel.DataParallel(net(sparse), D.parallel.prepare_context()), momentum()
        for step in range(problem.STEPS):
            loss = model.scale_loss(model(*problem.batch(step, RANK, COUNT)))
            loss.backward()
            model.apply_collective_grads()
            assert isinstance(model.parameters()[0].gradient(), tuple) == sparse
            optimizer.minimize(loss)
            model.clear_gradients()
        return model_weights(model)


def dygraph_2(sparse, accumulate=False, release="2.4", wrap=paddle.DataParallel):
    oarlock.configure(release=release)
    with D.guard(PLACE):
        paddle.distributed.init_parallel_env()
        model = wrap(Net(sparse))
        optimizer = paddle.optimizer.Momentum(problem.RATE, problem.MOMENTUM, parameters=model.parameters())
        for step in range(problem.STEPS):
            if accumulate:
                with model.no_sync():
                    (model(*problem.batch(step, 2 * RANK, 2 * COUNT)) / 2).backward()
                (model(*problem.batch(step, 2 * RANK + 1, 2 * COUNT)) / 2).backward()
            else:
                model(*problem.batch(step, RANK, COUNT)).backward()
            optimizer.step()
            optimizer.clear_grad()
        return model_weights(model)


def high_level(is_eager):
    """Trains with `paddle.Model`, and scores a number of samples that the workers do not divide."""
    oarlock.configure(release="2.4")

    class Scores(Net):
        def forward(self, ids):
            return self.head(L.tanh(L.reshape(self.table(ids), [-1, problem.WIDTH])))

    class Samples(list, paddle.io.Dataset):
        pass

    class Targets(paddle.metric.Metric):
        _name = "targets"

        def reset(self):
            self.seen = []

        def update(self, scores, targets):
            self.seen.extend(targets[:, 0])

        def accumulate(self):
            return np.array(self.seen)

    samples = Samples(pair for step in range(problem.STEPS) for pair in zip(*problem.batch(step)))
    specs = paddle.static.InputSpec([None, 1], "int64", "ids"), paddle.static.InputSpec([None, 1], name="targets")
    with D.guard(PLACE) if is_eager else fluid.framework._dygraph_guard(None):
        model = paddle.Model(Scores(False), *specs)
        optimizer = paddle.optimizer.Momentum(problem.RATE, problem.MOMENTUM, parameters=model.parameters())
        model.prepare(optimizer, paddle.nn.MSELoss(), Targets())
        model.fit(samples, batch_size=problem.BATCH // COUNT, shuffle=False, verbose=0)
        few = Samples(samples[:7])
        return model_weights(model) if is_eager else scope_weights(), {
            "targets": model.evaluate(few, 3, verbose=0)["targets"],
            "scores": model.predict(few, 3, stack_outputs=True, verbose=0)[0],
        }


def fleet_model(model):
    paddle.distributed.fleet.init(is_collective=True)
    return paddle.distributed.fleet.distributed_model(model)


def taking_turns(count):
    """A loop, then a second loss that reads the weights which the first has just updated."""
    fluid.default_startup_program().random_seed = 1
    x, rnn = L.data("x", [3, 8 // count, 2], append_batch_size=False), L.StaticRNN()
    with rnn.step():
        row = rnn.step_input(x)
        before = rnn.memory(shape=[-1, 2], batch_ref=row)
        after = L.fc([row, before], 2, act="tanh", param_attr=["u", "v"])
        rnn.update_memory(before, after)
        rnn.step_output(after)
    minimize = (lambda loss, optimizer: optimizer.minimize(loss)) if count == 1 else fleet_2
    minimize(L.mean(L.square(rnn() - 1)), fluid.optimizer.SGD(0.5))
    minimize(L.mean(L.square(L.fc(x[0], 2, param_attr="u") + 1)), fluid.optimizer.SGD(0.5))
    exe = started()
    for rows in np.random.RandomState(0).uniform(-1, 1, (3, 3, 8, 2)).astype("float32"):
        exe.run(feed={"x": np.split(rows, count, axis=1)[RANK % count]})
    return scope_weights(each.name for each in fluid.default_main_program().all_parameters())


def convolutions(count):
    """Filters in channels-last, several buckets and Adam. With a count of 1, each worker trains alone."""
    fluid.default_startup_program().random_seed = 1
    x = L.conv2d(L.conv2d(L.data("x", [3, 8, 8], dtype="float64"), 4, 3, act="tanh"), 4, 3, act="tanh")
    loss = L.mean(L.square(L.fc(L.fc(L.fc(x, 600, act="tanh"), 600, act="tanh"), 1) - 1))
    optimizer = fluid.optimizer.Adam(0.001)
    optimizer.minimize(loss) if count == 1 else fleet_2(loss, optimizer)
    exe = started()
    for images in np.random.RandomState(0).uniform(-1, 1, (3, 8, 3, 8, 8)):
        exe.run(feed={"x": np.split(images, count)[RANK % count]})
    return scope_weights(each.name for each in fluid.default_main_program().all_parameters())


def synchronized(is_eager, is_shared):
    """Batch norm over rows that are shared unevenly among the workers, or over all of them on each."""
    oarlock.configure(release="2.4")
    images, slopes = np.random.RandomState(0).uniform(1, 3, (2, 5, 2, 3, 2)).astype("float32")
    own = np.split(np.arange(5), [2])[RANK]
    rows, kind = (own, paddle.nn.SyncBatchNorm) if is_shared else (slice(None), paddle.nn.BatchNorm2D)
    if is_eager:
        with D.guard(PLACE):
            norm, x = kind(2), paddle.to_tensor(images[rows], stop_gradient=False)
            (y := norm(x)).backward(paddle.to_tensor(slopes[rows]))
            y, d_x, d_scale, variance = (each.numpy() for each in (y, x.grad, norm.weight.grad, norm._variance))
    else:
        norm, x = kind(2), L.data("x", [2, 3, 2], stop_gradient=False)
        gradients = fluid.gradients(L.reduce_sum((y := norm(x)) * L.assign(slopes[rows])), [x, norm.weight])
        y, d_x, d_scale, variance = started().run(feed={"x": images[rows]}, fetch_list=[y, *gradients, norm._variance])
    if is_shared:
        d_scale = collectives.all_reduce(torch.as_tensor(d_scale)).numpy()
    kept = slice(None) if is_shared else own
    return {"y": y[kept], "d_x": d_x[kept], "d_scale": d_scale, "variance": variance}


def operators():
    x = L.data("x", [2, 2], append_batch_size=False, stop_gradient=False)
    found = {kind: collective._c_allreduce(x, reduce_type=kind) for kind in ("sum", "prod", "max", "min")}
    found.update(gather=collective._c_allgather(x, COUNT), scatter=collective._c_reducescatter(x, COUNT))
    found["broadcast"] = collective._c_broadcast(L.assign(x), root=1)
    for kind in ("sum", "gather", "scatter"):
        (found[f"d_{kind}"],) = fluid.gradients(L.reduce_sum(L.square(found[kind])) * (RANK + 1.0), x)
    return dict(zip(found, started().run(feed={"x": own_numbers()}, fetch_list=list(found.values()))))


def own_numbers():
    return np.float32([[[1, -2], [3, 4]], [[5, 6], [-7, 2]]])[RANK]


def eager_exchanges():
    with D.guard(PLACE):
        largest, second, parts = *(D.to_variable(own_numbers()) for _ in range(2)), []
        paddle.distributed.all_gather(parts, largest)
        paddle.distributed.all_reduce(largest, paddle.distributed.ReduceOp.MAX)
        paddle.distributed.broadcast(second, 1)
        paddle.distributed.barrier()
        return {"max": largest.numpy(), "broadcast": second.numpy(), "gather": np.concatenate(parts)}


def one_sided():
    """Only rank 1 uses the table, and nobody the head."""
    with D.guard(PLACE):
        model = D.DataParallel(Net(sparse=True))
        if RANK == 1:
            L.reduce_sum(model._layers.table(D.to_variable(np.int64([3, 3, 5])))).backward()
        model.apply_collective_grads()
        return [each.gradient() for each in model.parameters()]


def unlike_models():
    with D.guard(PLACE):
        try:
            D.DataParallel(D.Linear(2, 1 + RANK))
        except oarlock.errors.MismatchError as error:
            return str(error)


def crowded_folder():
    """Both save different weights to one folder, over and over. Each load must see one save, whole."""
    names, seen = [f"v{each}" for each in range(5)], []
    for name in names:
        L.create_global_var([1000], RANK, "float32", persistable=True, name=name)
    for _ in range(10):
        exe = started()
        fluid.io.save_persistables(exe, "crowded")
        fluid.io.load_persistables(exe, "crowded")
        seen.append(np.unique(list(scope_weights(names).values())).tolist())
    return seen


def environment():
    names = [name for name in os.environ if name.startswith(("PADDLE_", "FLAGS_selected", "OMP_NUM"))]
    return {name: os.environ[name] for name in names}


P = functools.partial
STATIC = {
    "fleet 1.8": P(static, fleet_1),
    "fleet 1.8 collective": P(static, P(fleet_1, mode="collective", collective_mode="grad_allreduce")),
    "fleet 2.4": P(static, fleet_2),
    "fleet 2.4 unoptimized": P(static, fleet_2, optimize=False),
    "fleet 2.4 recompute": P(static, recomputing),
    "fleet 2.4 merging": static_merging,
    "nccl2": P(static, nccl2),
    "nccl2 on two places": P(static, P(nccl2, places=fluid.cpu_places(2))),
}
EAGER = {
    "dygraph 1.5": P(dygraph, "1.6", net=LazyNet),
    "dygraph 1.8": P(dygraph, "1.8"),
    "dygraph 2.4": dygraph_2,
    "dygraph 2.4 no_sync": P(dygraph_2, accumulate=True),
    "dygraph 2.4 taken for 1.8": P(dygraph_2, release="1.8"),
    "dygraph 2.4 merging": dygraph_merging,
    "dygraph 2.4 fleet": P(dygraph_2, wrap=fleet_model),
    "dygraph 2.4 with scale_loss": P(dygraph, "2.4"),
}


def isolated(function):
    oarlock.configure(release="1.8", optimize=True)
    programs = fluid.program_guard(fluid.Program(), fluid.Program())
    with programs, fluid.unique_name.guard(), fluid.scope_guard(fluid.Scope()):
        return function()


def main():
    ways = {(name, sparse): P(way, sparse) for name, way in {**STATIC, **EAGER}.items() for sparse in (False, True)}
    others = {
        "clipped": P(static, fleet_1, True, clip=True),
        "summed": P(static, P(fleet_2, gradient_scale_configs={"scale_strategy": "sum"}), False),
        "amp 1.8": P(static, P(fleet_1, use_amp=True, amp_loss_scaling=128), False),
        "amp 2.4": P(static, P(fleet_2, amp=True, amp_configs={"init_loss_scaling": 128}), True),
        "turns": P(taking_turns, COUNT),
        "turns alone": P(taking_turns, 1),
        "convolutions": P(convolutions, COUNT),
        "convolutions alone": P(convolutions, 1),
    }
    others |= {("sync", a, b): P(synchronized, a, b) for a in (False, True) for b in (False, True)}
    others |= {("Model", is_eager): P(high_level, is_eager) for is_eager in (False, True)}
    for each in (operators, eager_exchanges, one_sided, unlike_models, crowded_folder, environment):
        others[each.__name__] = each
    found = {name: isolated(function) for name, function in {**ways, **others}.items()}
    with open(f"{RANK}.pickle", "wb") as file:
        pickle.dump(found, file)
    print("done")


if __name__ == "__main__":
    main()
