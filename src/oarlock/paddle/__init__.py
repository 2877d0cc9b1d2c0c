"""What `import paddle` gives. It also works under its own name: `from oarlock.paddle import fluid`."""

import oarlock.ops
from oarlock import settings as _settings
from oarlock.paddle import _missing, compat, dataset, fluid, reader, utils, version
from oarlock.paddle.batch import batch


def enable_static() -> None:
    """Programs are static from the start. Only one written for 2.x calls this, so it selects that release."""
    _settings.guess_release("2.4")


_missing.explain_missing_names(computed={"__version__": lambda: _settings.current().release.version})
del oarlock
