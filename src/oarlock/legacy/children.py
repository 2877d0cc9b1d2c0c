"""Installs the import hook in child processes, through a `sitecustomize` that is put first on their PYTHONPATH."""

import os

_STARTUP = os.path.join(os.path.dirname(__file__), "startup")
_MEND = "OARLOCK_MEND"


def inherit(mend: bool) -> None:
    others = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != _STARTUP]
    os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP, *others])
    if mend:
        os.environ[_MEND] = "1"
