"""Trains ResNet-20 on one single-thread worker and on several, beside PyTorch's DistributedDataParallel.

    python benchmarks/workers.py [--nproc 2] [--turns 15]

Every worker has a batch of 32. The four jobs take turns, and each figure is the median of its turns.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import time

import workload
from turns import environment

NETWORK, STEPS = "resnet20", 20
BATCH, SHAPE = workload.WORKLOADS[NETWORK]


def oarlock_step():
    import paddle.fluid as fluid
    import train_fluid
    from paddle.fluid.incubate.fleet.base.role_maker import PaddleCloudRoleMaker
    from paddle.fluid.incubate.fleet.collective import fleet

    layers = fluid.layers
    fleet.init(PaddleCloudRoleMaker(is_collective=True))
    scores = layers.fc(train_fluid.resnet20(layers.data("x", SHAPE)), 10, act="softmax")
    loss = layers.mean(layers.cross_entropy(scores, layers.data("label", [1], dtype="int64")))
    fleet.distributed_optimizer(fluid.optimizer.Adam(0.001)).minimize(loss)
    exe = fluid.Executor(fluid.CPUPlace())
    exe.run(fluid.default_startup_program())
    return lambda images, labels: exe.run(fleet.main_program, {"x": images, "label": labels}, [loss])[0].item()


def torch_step():
    import torch
    import train_torch

    model = train_torch.resnet20().to(memory_format=torch.channels_last)
    if torch.distributed.is_initialized():
        # Like oarlock, each worker keeps batch norm's statistics to itself.
        model = torch.nn.parallel.DistributedDataParallel(
            model, forward_sync_buffers=False, gradient_as_bucket_view=True
        )
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)

    def step(images, labels):
        scores = model(train_torch.as_images(images))
        loss = torch.nn.functional.cross_entropy(scores, torch.from_numpy(labels).view(-1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


PEERS = {"oarlock": oarlock_step, "PyTorch": torch_step}


def serve(peer: str) -> None:
    """Rank 0 answers each line of input with the samples a second of the whole job."""
    import torch

    from oarlock.distributed import collectives, job

    rank, count, _ = job.current()
    collectives.barrier()
    step, supply = PEERS[peer](), workload.batches(NETWORK, lambda *batch: batch)
    while collectives.broadcast(torch.tensor([0 if rank else len(sys.stdin.readline())])):
        step(*next(supply))
        start = time.perf_counter()
        losses = [step(*next(supply)) for _ in range(STEPS)]
        seconds = time.perf_counter() - start
        if not losses[-1] < float("inf"):
            raise SystemExit(f"the loss is {losses[-1]}")
        if rank == 0:
            print(count * BATCH * STEPS / seconds)


def start(peer: str, count: int, stack: contextlib.ExitStack) -> subprocess.Popen:
    command = [sys.executable, "-m", "oarlock", "launch", "--nproc", str(count), __file__, "--serve", peer]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return stack.enter_context(subprocess.Popen(command, env=environment(threads=1), text=True, **pipes))


def take_turn(launcher: subprocess.Popen) -> float:
    print(file=launcher.stdin, flush=True)
    answer = launcher.stdout.readline()
    if not answer:
        raise SystemExit("a job has failed")
    return float(answer.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--nproc", type=int, default=2)
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--serve", choices=PEERS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve)
        return
    with contextlib.ExitStack() as stack:
        jobs = {(peer, count): start(peer, count, stack) for peer in PEERS for count in (1, options.nproc)}
        turns = [{key: take_turn(each) for key, each in jobs.items()} for _ in range(options.turns + 1)][1:]
        print(f"| Samples a second | 1 worker | {options.nproc} workers | Ratio (lowest to highest turn) |")
        print("|---|---|---|---|")
        for peer in PEERS:
            one, many = ([turn[peer, count] for turn in turns] for count in (1, options.nproc))
            ratios = [b / a for a, b in zip(one, many)]
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(f"| {peer} | {statistics.median(one):.0f} | {statistics.median(many):.0f} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
