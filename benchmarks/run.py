"""Times a training step on oarlock, on Paddle 1.8.5 and on a PyTorch twin, in turn; and the two predictors.

    python benchmarks/run.py --paddle /path/to/python3.7

Every peer has a process for each thread count. They take short turns, so that a noisy moment hits them alike, and
in training each peer is judged by its best one. Predictors are compared at each thread count.
"""

import argparse
import contextlib
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Dict, List, NamedTuple, Sequence

from workload import EAGER, IN_V2, PREDICTING, WORKLOADS

HERE = Path(__file__).resolve().parent
# These pin NumPy's BLAS to an old processor on some machines.
SLOWING = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "FLAGS_paddle_num_threads")
PAUSE = 0.25  # seconds; Paddle's idle threads go on spinning for 0.2
HEADING = f"{'workload':9} {'peer':22} threads  step, ms  time / oarlock's (IQR)  peak MiB  ours / theirs"


class Peer(NamedTuple):
    name: str
    command: List[str]
    env: Dict[str, str]


def peers(workload: str, paddle: str, dygraph: bool = False) -> List[Peer]:
    training = "train_dygraph.py" if dygraph else "train_fluid.py"
    fluid = str(HERE / ("predict_fluid.py" if workload in PREDICTING else training))
    found = [Peer("oarlock", [sys.executable, "-m", "oarlock", "run", fluid], {})]
    if paddle and workload not in PREDICTING:
        found.append(Peer("Paddle 1.8.5", [*shlex.split(paddle), fluid], {}))
    if paddle:
        found.append(Peer("Paddle 1.8.5, MKL-DNN", [*shlex.split(paddle), fluid], {"FLAGS_use_mkldnn": "1"}))
    twin = [sys.executable, str(HERE / "train_torch.py")]
    if workload == "lstm":
        found += [Peer("PyTorch, padded", twin, {}), Peer("PyTorch, packed", twin, {"PACKED": "1"})]
    elif workload not in (*PREDICTING, "loop"):
        found.append(Peer("PyTorch", twin, {}))
    return found


def v2_and_its_twin() -> List[Peer]:
    run = [sys.executable, "-m", "oarlock", "run"]
    twin = Peer("oarlock", [*run, str(HERE / "train_fluid.py")], {"PEEPHOLES": "1"})
    return [twin, Peer("oarlock, paddle.v2", [*run, str(HERE / "train_v2.py")], {})]


def thread_counts() -> List[int]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return sorted({1, cores // 2 or 1, cores})


class Worker:
    """One peer at one thread count."""

    def __init__(self, peer: Peer, threads: int, workload: str, stack: contextlib.ExitStack) -> None:
        self.peer, self.threads = peer, threads
        self.times: List[float] = []
        self.peak = 0
        self.failure = ""
        env = {name: value for name, value in os.environ.items() if name not in SLOWING}
        env.update(dict.fromkeys(THREAD_VARIABLES, str(threads)), **peer.env)
        self._log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = stack.enter_context(subprocess.Popen([*peer.command, workload], env=env, text=True, **pipes))

    def typical_time(self) -> float:
        return float("inf") if self.failure else statistics.median(self.times)

    def take_turn(self, seconds: float) -> None:
        if self.failure:
            return
        os.write(self._process.stdin.fileno(), f"{seconds}\n".encode())
        answer = self._process.stdout.readline()
        if answer:
            result = json.loads(answer)
            self.times.append(result["seconds"])
            self.peak = result["peak_bytes"]
            time.sleep(PAUSE)
        else:
            self._log.seek(0)
            lines = self._log.read().splitlines() or ["it exited"]
            self.failure = next((line for line in reversed(lines) if "Error" in line), lines[-1]).strip()


def compare(everyone: List[Peer], workload: str, rounds: int, seconds: float) -> None:
    with contextlib.ExitStack() as stack:
        teams = [[Worker(peer, threads, workload, stack) for threads in thread_counts()] for peer in everyone]
        for _ in range(rounds + 1):
            for team in teams:
                for worker in team:
                    worker.take_turn(seconds)
    for worker in (worker for team in teams for worker in team):
        del worker.times[:1]  # the first round warms up

    if workload in PREDICTING:
        for on_equal_threads in zip(*teams):
            report(workload, on_equal_threads)
    else:
        report(workload, [min(team, key=Worker.typical_time) for team in teams])


def report(workload: str, workers: Sequence[Worker]) -> None:
    ours = workers[0]
    for worker in workers:
        if worker.failure or ours.failure:
            print(f"{workload:9} {worker.peer.name:22} fails: {(worker.failure or ours.failure)[:120]}")
            continue
        ratios = sorted(theirs / own for theirs, own in zip(worker.times, ours.times))
        low, high = ratios[len(ratios) // 4], ratios[-1 - len(ratios) // 4]
        print(
            f"{workload:9} {worker.peer.name:22} {worker.threads:7} {worker.typical_time() * 1e3:9.2f}"
            f" {statistics.median(ratios):6.2f} ({low:5.2f} to {high:5.2f}) {worker.peak / 2**20:9.0f}"
            f" {ours.peak / worker.peak:13.2f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--paddle", default="", help="the command of a Python that has paddlepaddle 1.8.5")
    parser.add_argument("--dygraph", action="store_true", help=f"train in dygraph mode: {', '.join(EAGER)}")
    parser.add_argument("--v2", action="store_true", help=f"paddle.v2 against fluid on oarlock: {', '.join(IN_V2)}")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--seconds", type=float, default=0.4, help="the length of a turn")
    args = parser.parse_args()
    offered = IN_V2 if args.v2 else EAGER if args.dygraph else WORKLOADS
    if set(args.workloads) - set(offered):
        parser.error(f"the workloads are {', '.join(offered)}")
    if not (args.paddle or args.v2):
        print("Paddle is left out; --paddle brings it in.", file=sys.stderr)
    print(HEADING)
    for workload in args.workloads or offered:
        everyone = v2_and_its_twin() if args.v2 else peers(workload, args.paddle, args.dygraph)
        compare(everyone, workload, args.rounds, args.seconds)


if __name__ == "__main__":
    main()
