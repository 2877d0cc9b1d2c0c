"""Times a training step on oarlock, on Paddle 1.8.5 and on a PyTorch twin, in turn.

    python benchmarks/run.py --paddle /path/to/python3.7

Each peer first tries each of its settings. Its best one then runs in every round, in a fresh process.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Dict, List, NamedTuple

from workload import WORKLOADS

HERE = Path(__file__).resolve().parent
# These pin NumPy's BLAS to an old processor on some machines.
SLOWING = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Peer(NamedTuple):
    name: str
    command: List[str]
    settings: Dict[str, Dict[str, str]]  # a label, and its environment variables


def thread_settings() -> Dict[str, Dict[str, str]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "FLAGS_paddle_num_threads")
    return {f"threads={count}": dict.fromkeys(names, str(count)) for count in sorted({1, cores // 2 or 1, cores})}


def peers(paddle: str) -> List[Peer]:
    threads, fluid = thread_settings(), str(HERE / "train_fluid.py")
    found = [Peer("oarlock", [sys.executable, "-m", "oarlock", "run", fluid], threads)]
    if paddle:
        mkldnn = {f"{label}, MKL-DNN": {**env, "FLAGS_use_mkldnn": "1"} for label, env in threads.items()}
        found.append(Peer("Paddle 1.8.5", [*shlex.split(paddle), fluid], {**threads, **mkldnn}))
    return [*found, Peer("PyTorch", [sys.executable, str(HERE / "train_torch.py")], threads)]


def run_once(peer: Peer, setting: str, workload: str, seconds: float) -> Dict[str, float]:
    env = {name: value for name, value in os.environ.items() if name not in SLOWING}
    command = [*peer.command, workload, "--seconds", str(seconds)]
    done = subprocess.run(command, env={**env, **peer.settings[setting]}, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{peer.name} failed on {workload} with {setting}:\n{done.stderr[-600:]}")
    return json.loads(done.stdout.splitlines()[-1])


def best_setting(peer: Peer, workload: str, seconds: float) -> str:
    times = {}
    for setting in peer.settings:
        try:
            times[setting] = run_once(peer, setting, workload, seconds)["seconds"]
        except RuntimeError as error:
            print(error, file=sys.stderr)
    if not times:
        raise SystemExit(f"{peer.name} cannot run {workload}")
    return min(times, key=times.__getitem__)


def compare(everyone: List[Peer], workload: str, rounds: int, seconds: float) -> None:
    chosen = [(peer, best_setting(peer, workload, seconds / 2)) for peer in everyone]
    results = [[run_once(peer, setting, workload, seconds) for peer, setting in chosen] for _ in range(rounds)]
    ours = [each[0] for each in results]
    for (peer, setting), runs in zip(chosen, zip(*results)):
        ratios = [run["seconds"] / own["seconds"] for run, own in zip(runs, ours)]
        peak, our_peak = (max(run["peak_bytes"] for run in each) for each in (runs, ours))
        print(
            f"{workload:9} {peer.name:13} {setting:19} {statistics.median(run['seconds'] for run in runs) * 1e3:8.2f}"
            f"  {statistics.median(ratios):5.2f} ({min(ratios):5.2f} to {max(ratios):5.2f})"
            f"  {peak / 2**20:8.0f}  {our_peak / peak:14.2f}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; by default all")
    parser.add_argument("--paddle", default="", help="the command of a Python that has paddlepaddle 1.8.5")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3.0, help="how long each run takes steps")
    args = parser.parse_args()
    if set(args.workloads) - set(WORKLOADS):
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    if not args.paddle:
        print("Paddle is left out; --paddle brings it in.", file=sys.stderr)
    print(
        f"{'workload':9} {'peer':13} {'best setting':19} {'step, ms':>8}  {'oarlock is faster by':22}  peak MiB  oarlock's share"
    )
    for workload in args.workloads or WORKLOADS:
        compare(peers(args.paddle), workload, args.rounds, args.seconds)


if __name__ == "__main__":
    main()
