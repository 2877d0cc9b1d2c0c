"""Makes old programs start: `import paddle` resolves to oarlock, and removed Python and NumPy names come back."""

from types import FrameType

from oarlock import events, settings
from oarlock.distributed import job
from oarlock.legacy import alias, patches
from oarlock.legacy.python2 import loading


# `deciding` is imported at first use, because a linked environment runs this file in every process.
def _note_use(name: str, asking: FrameType) -> None:
    from oarlock.legacy.release import deciding

    deciding.note_use(name, asking)


def _decide_now() -> None:
    from oarlock.legacy.release import deciding

    deciding.decide_now()


events.name_used.append(_note_use)
events.release_needed.append(_decide_now)


def install(*, release: str | None = None, device: str | None = None, mend: bool = False) -> None:
    """Makes `import paddle` give oarlock, here and in child processes, even if Paddle itself is installed.

    Call it before anything imports `paddle`. `release` and `device` are as for `oarlock.configure`. Names such as
    `np.int` and `collections.Sequence` come back at the first `import paddle`. With `mend` they come back at once,
    and Python 2 modules can be imported, as under `oarlock run`.
    """
    settings.configure(release=release, device=device)
    job.set_paddle_variables()
    alias.install(before_first_import=patches.install)
    if mend:
        patches.install()
        loading.install()
    alias.install_in_children(mend)


def install_on_demand() -> None:
    """Installs the import hook for `oarlock link`. Nothing is patched until the process imports `paddle`."""
    alias.install(before_first_import=patches.install)
