"""The default profile that release 0.2.0 wrote into every project imports this name from here."""

from stablefisher.pipeline.config.syntax import check_command_line

__all__ = ["check_command_line"]
