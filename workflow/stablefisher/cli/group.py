"""A group of commands that reports bad input as a message, not a traceback."""

from typing import Any

import click

from stablefisher.errors import InputError


class Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(command, ctx, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


def _refuse_repeats(command: click.Command, ctx: click.Context, arguments: list[str]) -> None:
    """Refuse a second value for a flag that takes one, where click would keep only the last."""
    settings = command.context_settings
    own = click.Context(command, ctx, command.name, resilient_parsing=True, **settings)
    _, _, given = command.make_parser(own).parse_args(list(arguments))
    for flag in given:
        if isinstance(flag, click.Option) and not flag.multiple and given.count(flag) > 1:
            raise click.UsageError(f"{flag.opts[-1]} is given twice, but takes one value", own)
