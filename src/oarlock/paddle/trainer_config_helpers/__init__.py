"""Only the naming rule works. The other names are those that a configuration file starts with, and they refuse."""

from typing import NoReturn

from oarlock.errors import UnsupportedError

__all__ = ["data_layer", "define_py_data_sources2", "get_config_arg", "settings"]


def settings(*args: object, **kwargs: object) -> NoReturn:
    """Raises: Always, as the files of the `paddle train` command are not supported."""
    raise UnsupportedError(
        "oarlock does not run the configuration files and data providers of `paddle train`",
        "The same layers are in paddle.v2.layer, without `_layer` in their names.",
    )


data_layer = define_py_data_sources2 = get_config_arg = settings
