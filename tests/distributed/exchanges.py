"""What the spawned workers do. Rank r's own number is r + 1."""

import time

import numpy as np

from oarlock import paddle
from oarlock.paddle import distributed as dist


def tensor(*values):
    return paddle.to_tensor(np.float32(values))


def changed(collective, start, *args, **kwargs):
    collective(start, *args, **kwargs)
    if type(start) is not list:
        return start.tolist()
    return [each.tolist() if hasattr(each, "tolist") else each for each in start]


def eager_exchanges(rank, own, pair):
    tens = [tensor(10 * own + each) for each in range(3)]
    yield "reduce", changed(dist.reduce, tensor(own), 1, dist.ReduceOp.PROD)
    yield "reduce_scatter", changed(dist.reduce_scatter, tensor(0), tens)
    yield "scatter", changed(dist.scatter, tensor(0), tens if rank == 2 else None, src=2)
    yield "gather", changed(lambda parts: dist.gather(tensor(own), parts, dst=1), [])
    yield "alltoall", changed(lambda parts: dist.alltoall(tens, parts), [])
    uneven = tensor(*[own] * 6), [1, 2, 3], [own] * 3
    yield "uneven", changed(lambda out: dist.alltoall_single(uneven[0], out, *uneven[1:]), tensor(*[0] * 3 * own))
    yield "objects", changed(dist.all_gather_object, [], "x" * own)
    yield "broadcast objects", changed(dist.broadcast_object_list, [own], 2)
    yield "scatter objects", changed(dist.scatter_object_list, [], list("abc") if rank == 0 else None)

    received = tensor(0)
    messages = [dist.P2POp(dist.isend, tensor(own), own % 3), dist.P2POp(dist.irecv, received, (rank - 1) % 3)]
    assert all(task.wait() for task in dist.batch_isend_irecv(messages))
    yield "ring", received.tolist()

    yield "pair", (dist.get_rank(pair), dist.get_world_size(pair))
    yield "pair sum", changed(dist.all_reduce, tensor(own), group=pair, use_calc_stream=True)
    yield "pair broadcast", changed(dist.broadcast, tensor(own), 2, pair)
    yield "pair gather", changed(dist.all_gather, [], tensor(own), pair)
    yield "pair message", changed(*[(dist.send, tensor(own), 2), (dist.recv, tensor(own), 0)][rank > 0], pair)

    layer = paddle.nn.Linear(1, 1, paddle.nn.initializer.Constant(own))
    model = paddle.DataParallel(layer, group=pair) if pair.is_member() else layer
    model(tensor([own])).backward()
    yield "pair training", (layer.weight.item(), layer.weight.grad.item())


def static_exchanges(own, pair):
    paddle.enable_static()
    summed, sent, scattered = (paddle.full([1], own, "float32") for _ in range(3))
    swapped, tens = [], [paddle.full([1], 10 * own + each, "float32") for each in range(3)]
    dist.all_reduce(summed, group=pair)
    dist.broadcast(sent, 2, pair)
    dist.reduce_scatter(scattered, tens)
    dist.alltoall(tens, swapped)
    return [each.item() for each in paddle.static.Executor().run(fetch_list=[summed, sent, scattered, *swapped])]


def work(size):
    paddle.disable_static()
    assert not dist.is_initialized()
    rank, pair = dist.init_parallel_env().rank, dist.new_group([2, 0])
    assert dist.is_initialized() and dist.get_group(pair.id) is pair
    found = dict(eager_exchanges(rank, rank + 1, pair))
    found["static"] = static_exchanges(rank + 1, pair)
    return found, bytes(size)


def fail_on_rank_one():
    if dist.get_rank() == 1:
        raise KeyError("no such sample")
    time.sleep(60)
