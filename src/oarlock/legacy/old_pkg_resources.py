"""The common functions of `pkg_resources`, for where setuptools no longer has it."""

import importlib
import os
import pkgutil
import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

DistributionNotFound = metadata.PackageNotFoundError


def resource_filename(package_or_requirement: str, resource_name: str) -> str:
    """The path of a file that lies beside a module."""
    module = importlib.import_module(package_or_requirement)
    return str(Path(module.__file__ or "").parent / resource_name)


def resource_exists(package_or_requirement: str, resource_name: str) -> bool:
    return os.path.exists(resource_filename(package_or_requirement, resource_name))


def resource_listdir(package_or_requirement: str, resource_name: str) -> list[str]:
    return os.listdir(resource_filename(package_or_requirement, resource_name))


def resource_stream(package_or_requirement: str, resource_name: str) -> BinaryIO:
    return open(resource_filename(package_or_requirement, resource_name), "rb")


def resource_string(package_or_requirement: str, resource_name: str) -> bytes:
    return Path(resource_filename(package_or_requirement, resource_name)).read_bytes()


def get_distribution(dist: str) -> SimpleNamespace:
    found = metadata.distribution(dist)
    return SimpleNamespace(project_name=found.name, version=found.version, location=str(found.locate_file("")))


def iter_entry_points(group: str, name: str | None = None) -> list[metadata.EntryPoint]:
    return [each for each in metadata.entry_points(group=group) if name in (None, each.name)]


def parse_version(version: str) -> object:
    from packaging.version import Version

    return Version(version)


def declare_namespace(packageName: str) -> None:
    package = sys.modules[packageName]
    package.__path__ = pkgutil.extend_path(package.__path__, packageName)
