"""The operators' export rules, a module for each family. Importing this package attaches them all."""

import importlib
import pkgutil

for _family in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_family.name)
