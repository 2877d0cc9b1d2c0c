"""The probes that `oarlock run` can ask for. The request is in the environment, so that child processes inherit it.

They start at `import paddle`: any earlier, torch would load before the script has set its own environment.
"""

import atexit
import json
import os
from typing import Any

_REQUEST = "OARLOCK_WATCH"


def request(**wishes: object) -> None:
    """Asks for probes, in this process and its children. Takes `profile`, `trace`, `check_nan` and `allow_inf`."""
    os.environ[_REQUEST] = json.dumps({**_requested(), **wishes, "pid": os.getpid()})


def _requested() -> dict[str, Any]:
    return json.loads(os.environ.get(_REQUEST) or "{}")


def start() -> None:
    if not (wishes := _requested()):
        return
    from oarlock.runtime import probes
    from oarlock.runtime.nan_check import NanCheck
    from oarlock.runtime.profiles import Profile

    probes.lasting = True
    if wishes.get("check_nan"):
        probes.switch(NanCheck(bool(wishes.get("allow_inf"))), True)
    if wishes.get("profile") or wishes.get("trace"):
        profile = Profile(bool(wishes.get("profile")), wishes.get("trace"), wishes["pid"])
        probes.switch(profile.stopwatch, True)
        atexit.register(profile.finish)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=profile.clear)
