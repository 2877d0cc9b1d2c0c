"""Times each workload on oarlock and on its peers, and prints the ratios beside their targets.

    python benchmarks/run.py --paddle /path/to/python3.7 --paddle3 /path/to/python3.11 --json speeds.json
    python benchmarks/run.py tiny dygraph --peers jax,torch

Every variant of a peer has a process for each thread count, and the peer is judged by the quickest. A ratio is the
median, over the turns, of the peer's time over oarlock's. The time to the first step runs from the start of the
process, and leaves out making the data.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import List, Optional

import peers
import report
import turns

LIGHT = ("mlp", "tiny", "loop")  # one thread may be the quickest for these


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(report.ROWS)}, by default all; or loop")
    parser.add_argument("--peers", default=",".join(peers.NAMES), help="by default %(default)s")
    parser.add_argument("--paddle", default="", help="the command of a Python that has paddlepaddle 1.8.5")
    parser.add_argument("--paddle3", default="", help="the command of a Python that has paddlepaddle 3.3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the results, which chart.py can draw")
    parser.add_argument("--threads", type=int, help="give every peer this many, instead of its best number")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of a turn")
    parser.add_argument("--cache", type=Path, help="keep torch.compile's work here, which shortens its first step")
    modes = parser.add_mutually_exclusive_group()
    eager, in_v2 = ", ".join(peers.EAGER), ", ".join(peers.IN_V2)
    modes.add_argument("--dygraph", action="store_true", help=f"train in dygraph mode instead: {eager}")
    modes.add_argument("--v2", action="store_true", help=f"paddle.v2 against fluid on oarlock instead: {in_v2}")
    modes.add_argument("--nn", action="store_true", help="paddle.nn against fluid's dygraph on oarlock instead: mlp")
    args = parser.parse_args()
    args.mode = "v2" if args.v2 else "nn" if args.nn else "dygraph" if args.dygraph else ""
    usual = {"v2": peers.IN_V2, "nn": peers.IN_NN, "dygraph": peers.EAGER, "": report.ROWS}[args.mode]
    offered = usual if args.mode else [*usual, "loop"]
    args.workloads, args.peers = args.workloads or list(usual), list(filter(None, args.peers.split(",")))
    if set(args.workloads) - set(offered):
        parser.error(f"the workloads are {', '.join(offered)}")
    if set(args.peers) - set(peers.NAMES):
        parser.error(f"the peers are {', '.join(peers.NAMES)}")
    if args.rounds < 1:
        parser.error("there must be at least one round")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    return args


def measure_arithmetic(threads: int) -> dict:
    command = [*peers.OARLOCK, peers.script("arithmetic")]
    return json.loads(subprocess.check_output(command, env=turns.environment(threads)))


def threads_to_try(workload: str, args: argparse.Namespace) -> List[int]:
    counts = [args.threads] if args.threads else turns.thread_counts()
    return counts if workload in LIGHT else [count for count in counts if count > 1] or counts


def save(run: dict, path: Optional[Path]) -> None:
    if path:
        path.write_text(json.dumps(run, indent=1) + "\n")


def main() -> None:
    args = parse_arguments()
    pythons, present = {"paddle": args.paddle, "paddle3": args.paddle3}, []
    for key in [] if args.v2 or args.nn else args.peers:
        reason = peers.why_absent(key, pythons)
        if reason:
            print(f"{peers.NAMES[key]} is left out: {reason}.")
        else:
            present.append(key)
    cores = args.threads or turns.thread_counts()[0]
    arithmetic = measure_arithmetic(cores)
    run = {"cores": cores, "peak_flops_per_second": arithmetic["peak"], "workloads": {}}
    print(report.HEADING, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.workloads:
            row = None if args.mode else report.ROWS.get(name)
            workload, mode = (row.workload, row.mode) if row else (name, args.mode or "fluid")
            lineup = peers.lineup(workload, mode, present, pythons, args.cache or Path(scratch))
            results = turns.compare(lineup, workload, threads_to_try(workload, args), args.rounds, args.seconds)
            report.print_peers(name, results)
            if row:
                run["workloads"][name] = {"flops": arithmetic["flops"][workload], "results": results}
            save(run, args.json)
    if run["workloads"]:
        # A second try, in case the machine was busy at the first.
        run["peak_flops_per_second"] = max(arithmetic["peak"], measure_arithmetic(cores)["peak"])
        save(run, args.json)
        report.print_summary(run)


if __name__ == "__main__":
    main()
