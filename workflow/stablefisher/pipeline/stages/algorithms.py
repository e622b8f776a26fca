"""The version of each algorithm whose results the workflow stores.

Raise a version with any change that gives other results from the same inputs and settings. The
versions are part of the recipes, so an upgrade then reruns that step and what follows from it.
"""

from stablefisher.statistics.listing import STATISTICS

ALGORITHMS = {
    "simulate": 1,  # the linear spectrum, the particles and their haloes
    "command": 1,  # how the user's templates and commands are filled in
    "spectrum": 1,  # the linear spectrum that those are given
    "tracers": 1,  # how a catalogue is read, and a sample selected from it
    "check": 1,
    "subsamples": 1,
    "tessellate": 1,
    **{statistic.tag(): statistic.version for statistic in STATISTICS},
    "collect": 5,
    "import_summaries": 5,
    "derivatives": 1,
    "forecast": 9,  # with the paper's diagnostics, selection and estimate
    "robustness": 5,
    "report": 6,
}
