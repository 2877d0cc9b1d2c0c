"""The `amp_configs` of `Model.prepare`."""

from collections.abc import Collection, Mapping
from typing import TypedDict, cast

from oarlock.errors import ArgumentError
from oarlock.frontend.layers.common import choice


class _Lists(TypedDict, total=False):
    custom_white_list: Collection[str]
    custom_black_list: Collection[str]


class _Scaling(TypedDict, total=False):
    init_loss_scaling: float
    incr_ratio: float
    decr_ratio: float
    incr_every_n_steps: int
    decr_every_n_nan_or_inf: int
    use_dynamic_loss_scaling: bool


class AmpConfig:
    """Sorts the options by the function that takes them."""

    def __init__(self, configs: str | Mapping[str, object] | None = None) -> None:
        options: dict[str, object]
        options = dict(configs) if configs and not isinstance(configs, str) else {"level": configs or "O0"}
        self.level = choice("the level of amp_configs", str(options.pop("level", "O1")), "O0", "O1", "O2")
        self.lists = cast(_Lists, _take(options, _Lists))
        self.scaling = cast(_Scaling, _take(options, _Scaling))
        # Only static mode has these two.
        self.black_varnames = cast("Collection[str] | None", options.pop("custom_black_varnames", None))
        self.uses_guard = cast("bool | None", options.pop("use_fp16_guard", None))
        if options:
            raise ArgumentError(f"amp_configs has no option '{min(options)}'")


def _take(options: dict[str, object], fields: type) -> dict[str, object]:
    return {name: options.pop(name) for name in fields.__annotations__ if name in options}
