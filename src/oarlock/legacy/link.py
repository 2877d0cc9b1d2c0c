"""Makes `import paddle` give oarlock in a whole environment, by a `.pth` file that Python reads as it starts."""

import sysconfig
from pathlib import Path

# The name sorts after the `.pth` files of editable installs. The check keeps Python quiet if oarlock is uninstalled.
_NAME = "zz-oarlock-link.pth"
_LINE = (
    "import importlib.util; importlib.util.find_spec('oarlock') and "
    "importlib.import_module('oarlock.legacy').install_on_demand()\n"
)


def link_file() -> Path:
    return Path(sysconfig.get_path("purelib"), _NAME)


def link() -> None:
    link_file().write_text(_LINE, encoding="ascii")


def unlink() -> bool:
    """Returns whether the environment was linked."""
    was_linked = link_file().exists()
    link_file().unlink(missing_ok=True)
    return was_linked
