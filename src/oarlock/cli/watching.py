"""The profiling and debugging options of `oarlock run`."""

import os
from collections.abc import Callable
from typing import TypeVar

import click

from oarlock import settings
from oarlock.runtime import watching

Command = TypeVar("Command", bound=Callable[..., object])


def _profile(context: click.Context, parameter: click.Parameter, on: bool) -> None:
    if on:
        watching.request(profile=True)


def _trace(context: click.Context, parameter: click.Parameter, name: str | None) -> None:
    if name is None:
        return
    path = os.path.abspath(os.path.expanduser(name))  # the script may change its folder
    # With FILE forgotten, the next word is the script itself.
    if os.path.exists(path) and not (path.endswith(".json") and os.path.isfile(path)):
        raise click.BadParameter(f"{name} exists and is not a .json file, so it will not be replaced")
    if not os.path.isdir(folder := os.path.dirname(path)) or not os.access(folder, os.W_OK):
        raise click.BadParameter(f"{folder} is not a folder that can be written to")
    watching.request(trace=path)


def _check(context: click.Context, parameter: click.Parameter, on: bool) -> None:
    if on:
        watching.request(**{"check_nan": True, str(parameter.name): True})
        settings.configure(optimize=False)  # fusion and folding would hide the operator that is to blame


def watching_options(command: Command) -> Command:
    """Adds the options to a command. Their callbacks do the work, so it gets no arguments for them."""

    def option(
        name: str, callback: Callable[..., None], help: str, metavar: str | None = None
    ) -> Callable[[Command], Command]:
        return click.option(
            name, is_flag=not metavar, metavar=metavar, expose_value=False, callback=callback, help=help
        )

    for each in reversed([
        option("--profile", _profile, "At exit, print the time by operator and by line."),
        option("--trace", _trace, "At exit, write a Chrome trace of the operators.", "FILE"),
        option("--check-nan", _check, "Stop at the first operator that makes a NaN or an infinity."),
        option("--allow-inf", _check, "As --check-nan, but stop only at a NaN."),
    ]):  # fmt: skip
        command = each(command)
    return command
