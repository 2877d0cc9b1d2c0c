"""The flags that `init` takes."""

import os

from oarlock.frontend.places import CPUPlace, CUDAPlace, device_of

_PREFIX = "PADDLE_INIT_"
_flags: dict[str, str] = {}


def init(**kwargs: object) -> None:
    """Sets v2's global flags. Any name is accepted, here or as `PADDLE_INIT_<FLAG>` in the environment.

    Differs: `use_gpu`, `gpu_id`, `seed` and `beam_size` are read. The others, `trainer_count` among them, choose
    threads, logs and servers, and change no result.
    """
    inherited = {
        name.removeprefix(_PREFIX).lower(): each for name, each in os.environ.items() if name.startswith(_PREFIX)
    }
    _flags.update({name: str(value) for name, value in (inherited | kwargs).items()})
    device()


def number(name: str, default: int) -> int:
    return int(_flags.get(name, default))


def device() -> str:
    use_gpu = _flags.get("use_gpu", "").lower() in ("1", "t", "true", "y", "yes")
    return device_of(CUDAPlace(number("gpu_id", 0)) if use_gpu else CPUPlace())
