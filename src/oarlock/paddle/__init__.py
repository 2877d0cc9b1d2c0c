"""What `import paddle` gives. It also works under its own name: `from oarlock.paddle import fluid`.

Any other module of this package, such as `nn` or `static`, is imported when a program first names it.
"""

from oarlock import events as _events
from oarlock import settings as _settings
from oarlock.distributed import job as _job
from oarlock.frontend import places as _places
from oarlock.frontend.saving import scope_values as _scope_values
from oarlock.ir import arithmetic as _arithmetic
from oarlock.paddle import _missing, compat, dataset, fluid, reader, utils, version
from oarlock.paddle.batch import batch
from oarlock.runtime import watching as _watching


def enable_static() -> None:
    """Leaves dygraph mode."""
    fluid.dygraph.base.disable_dygraph()


def disable_static(place: "fluid.CPUPlace | fluid.CUDAPlace | None" = None) -> None:
    """Enters dygraph mode."""
    fluid.dygraph.base.enable_dygraph(place or _places.chosen_place())


def _start_in_mode() -> None:
    """Called at the import, and again if the release is decided later."""
    current = _settings.current()
    if current.release_name and current.release.starts_eager and not fluid.in_dygraph_mode():
        disable_static()


# The modules whose `__all__` is offered here too. Each is imported when those before it lack a name.
_SPREAD = (
    "framework",
    "tensor",
    "_files",
)
_missing.explain_missing_names(computed={"__version__": lambda: _settings.current().release.version}, spread=_SPREAD)
_job.set_paddle_variables()
_arithmetic.switch_methods(lambda: _missing.load("tensor._methods").METHODS)
_scope_values.add_methods()
_watching.start()
_events.release_inferred.append(_start_in_mode)
_start_in_mode()
