"""`oarlock info`."""

import click

import oarlock


@click.command()
def info() -> None:
    """Prints versions, kernels and threads, for a bug report.

    \b
    Example:
      oarlock info > report.txt
    """
    oarlock.show_config()
