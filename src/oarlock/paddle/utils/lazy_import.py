"""Importing a library that may not be installed."""

from types import ModuleType

from oarlock.frontend.optional_libraries import MissingLibraryError, optional_library

__all__ = ["try_import"]

_PACKAGES = {"cv2": "opencv-python", "PIL": "pillow", "sklearn": "scikit-learn", "yaml": "pyyaml"}


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Imports a module, or raises an ImportError that says how to install it."""
    top = module_name.partition(".")[0]
    try:
        return optional_library(module_name, _PACKAGES.get(top, top), "this program")
    except MissingLibraryError:
        if err_msg is None:
            raise
        raise MissingLibraryError(err_msg) from None
