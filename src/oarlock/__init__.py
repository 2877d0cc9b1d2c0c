"""oarlock runs programs written for `paddle.fluid` and `paddle.v2`, unchanged. Importing it loads no other library."""

import importlib
from typing import Any

from oarlock import errors
from oarlock.legacy import install
from oarlock.runtime.backends import list_backends, register_backend
from oarlock.settings import configure

__version__ = "0.1.0"
__all__ = [
    "LossScaler",
    "autocast",
    "compile",
    "configure",
    "errors",
    "explain",
    "install",
    "list_backends",
    "register_backend",
    "show_config",
]

# The names whose modules load other libraries, and so are imported at first use.
_LAZY = {
    "LossScaler": "oarlock.frontend.optim.loss_scaler",
    "autocast": "oarlock.ir.precision",
    "compile": "oarlock.eager.capture.compiled",
    "explain": "oarlock.eager.capture.explanation",
    "show_config": "oarlock.diagnostics",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'oarlock' has no attribute '{name}'")
    globals()[name] = getattr(importlib.import_module(_LAZY[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
