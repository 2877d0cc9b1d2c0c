"""Learning rates, as functions of the samples seen and of the pass."""

from collections.abc import Callable

from oarlock.errors import ArgumentError

Schedule = Callable[[int, int], float]


def schedule(name: str, rate: float, a: float, b: float, steps: str) -> Schedule:
    if name in ("manual", "pass_manual"):
        factor = _stepped(steps)
        return lambda samples, passes: rate * factor(samples if name == "manual" else passes)
    formulas: dict[str, Callable[[int], float]] = {
        "constant": lambda n: rate,
        "poly": lambda n: rate * (1 + a * n) ** -b,
        "caffe_poly": lambda n: rate * (1 - n / a) ** b if n <= a else 0.0,
        "exp": lambda n: rate * a ** (n / b),
        "discexp": lambda n: rate * a ** (n // b),
        "linear": lambda n: max(rate - a * n, b),
    }
    if name not in formulas:
        raise ArgumentError(
            f"learning_rate_schedule must be {', '.join(formulas)}, manual or pass_manual, not {name!r}"
        )
    if name.endswith("exp") and not b:
        raise ArgumentError(f"the schedule {name} divides by learning_rate_decay_b, so that cannot be 0")
    return lambda samples, passes: formulas[name](samples)


def _stepped(text: str) -> Callable[[int], float]:
    try:
        steps = [(int(end), float(factor)) for end, factor in (each.split(":") for each in text.split(","))]
    except ValueError:
        raise ArgumentError(f"learning_rate_args must be such as '1000:1.0,2000:0.9', but got {text!r}") from None
    return lambda count: next((factor for end, factor in steps if count <= end), steps[-1][1])
