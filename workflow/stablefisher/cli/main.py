"""The `stablefisher` command."""

import click

from stablefisher import __version__
from stablefisher.cli.catalogs import inspect, measure
from stablefisher.cli.forecast import corner, forecast, plan
from stablefisher.cli.group import Commands
from stablefisher.cli.project import init, run


@click.group(
    cls=Commands,
    commands=[init, run, plan, inspect, measure, forecast, corner],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Simulation-based Fisher forecasts that say how far they can be trusted."""
