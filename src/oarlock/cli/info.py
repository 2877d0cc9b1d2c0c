"""`oarlock info`."""

import click

import oarlock


@click.command()
def info() -> None:
    """Prints versions, kernels and threads, for a bug report."""
    oarlock.show_config()
