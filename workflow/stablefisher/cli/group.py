"""A group of commands that reports bad input as a message, not a traceback."""

from typing import Any

import click

from stablefisher.errors import InputError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
