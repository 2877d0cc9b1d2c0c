"""`oarlock link`."""

import sys

import click

from oarlock.legacy import link as linking


@click.command()
@click.option("--undo", is_flag=True, help="Remove the link.")
def link(undo: bool) -> None:
    """Makes `import paddle` give oarlock in this whole environment.

    It writes one file into site-packages, and leaves any installed Paddle as it is.

    \b
    Example:
      oarlock link && python train.py
      oarlock link --undo
    """
    try:
        if undo:
            click.echo(f"Unlinked {sys.prefix}." if linking.unlink() else f"{sys.prefix} was not linked.")
        else:
            linking.link()
            click.echo(f"`import paddle` now gives oarlock in {sys.prefix}. Undo it with `oarlock link --undo`.")
    except OSError as error:
        advice = "Use a virtual environment, or `oarlock run`."
        raise click.ClickException(f"cannot change {linking.link_file()}: {error.strerror}. {advice}") from None
