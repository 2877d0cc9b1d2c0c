"""What configuration files of `paddle train` import first. These names raise; only `default_decorators` works."""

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
