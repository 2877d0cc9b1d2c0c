"""The targets, and the tables that set a run's results beside them."""

from typing import List, NamedTuple, Optional, Sequence

from peers import BASELINE

HEADING = (
    f"{'workload':12} {'peer':28} threads  step, ms  time / oarlock's (IQR)  first step, s  peak MiB  ours / theirs"
)


class Row(NamedTuple):
    title: str
    workload: str
    mode: str
    over_baseline: float  # the targets, as times as fast
    over_fastest: float


ROWS = {
    "mlp": Row("MLP", "mlp", "fluid", 3, 1.2),
    "lenet": Row("LeNet", "lenet", "fluid", 3, 1.2),
    "resnet20": Row("ResNet-20", "resnet20", "fluid", 3, 1.2),
    "lstm": Row("Ragged LSTM", "lstm", "fluid", 3, 2),
    "transformer": Row("Transformer", "transformer", "fluid", 1.5, 1),
    "clicks": Row("Click-through", "clicks", "fluid", 1.5, 1),
    "tiny": Row("Tiny step", "tiny", "fluid", 1, 1),
    "dygraph": Row("Dygraph MLP", "mlp", "dygraph", 1, 1),
    "resnet18": Row("ResNet-18 inference", "resnet18", "fluid", 1, 0.95),
}


def baseline(results: Sequence[dict]) -> Optional[dict]:
    return next((each for each in results if each["peer"] == BASELINE and "ratio" in each), None)


def fastest(results: Sequence[dict]) -> Optional[dict]:
    return min((each for each in results[1:] if "ratio" in each), key=lambda each: each["ratio"], default=None)


def print_peers(name: str, results: Sequence[dict]) -> None:
    for each in results:
        if "failure" in each:
            print(f"{name:12} {each['peer']:28} fails: {each['failure'][:120]}", flush=True)
            continue
        label, (low, high) = ", ".join(filter(None, [each["peer"], each["variant"]])), each["quartiles"]
        print(
            f"{name:12} {label:28} {each['threads']:7} {each['seconds'] * 1e3:9.3f}"
            f" {each['ratio']:6.2f} ({low:5.2f} to {high:5.2f}) {each['first_step_seconds']:14.1f}"
            f" {each['peak_bytes'] / 2**20:9.0f} {results[0]['peak_bytes'] / each['peak_bytes']:14.2f}",
            flush=True,
        )
        for variant, failure in each["failed_variants"].items():
            print(f"{name:12} {each['peer']}, {variant or 'plain'}, fails: {failure[:120]}", flush=True)


def print_summary(run: dict) -> None:
    """In Markdown, from what `--json` saves."""
    peak = run["peak_flops_per_second"]
    print(f"\nA large matrix product reaches {peak / 1e9:.0f} GFLOP/s with {run['cores']} of the cores.\n")
    heads = ["Workload", "Step, ms", "Times as fast as 1.8.5", "Target", "Times as fast as the fastest peer", "Target"]
    heads += ["Fastest peer", "Share of peak", "First step, s", "Peak memory, MiB"]
    _print_cells(heads)
    print("|---" * len(heads) + "|")
    for name, measured in run["workloads"].items():
        row, results = ROWS[name], measured["results"]
        ours, rival = results[0], fastest(results)
        if "failure" in ours:
            _print_cells([row.title, "fails"])
            continue
        cells = [row.title, f"{float(format(ours['seconds'], '.3g')) * 1e3:g}"]
        cells += _beside(baseline(results), row.over_baseline) + _beside(rival, row.over_fastest)
        cells += [rival["peer"] if rival else "", f"{measured['flops'] / ours['seconds'] / peak:.0%}"]
        _print_cells([*cells, f"{ours['first_step_seconds']:.1f}", f"{ours['peak_bytes'] / 2**20:.0f}"])


def _beside(result: Optional[dict], target: float) -> List[str]:
    if result is None:
        return ["not run", f"{target}"]
    return [f"{result['ratio']:.2f}", f"{target}" if result["ratio"] >= target else f"{target}, missed"]


def _print_cells(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |")
