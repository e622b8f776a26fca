"""The suite, which is defined beside the config that describes it."""

from stablefisher.config.suite import FIDUCIAL, Suite, build_suite, cosmology_name, fill_pattern

__all__ = ["FIDUCIAL", "Suite", "build_suite", "cosmology_name", "fill_pattern"]
