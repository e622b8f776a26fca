"""What a summaries file of an earlier release says only in the settings of its measurement."""

from dataclasses import replace

import numpy as np

from stablefisher.suite.model import Summaries


def with_recorded_settings(summaries: Summaries) -> Summaries:
    """With the size of the sub-samples and the edges of the bins, if the workflow measured it."""
    from stablefisher.statistics.listing import BUILT_IN

    settings = summaries.provenance.get("statistic")
    if not isinstance(settings, dict):
        return summaries
    summaries = replace(summaries, fraction=settings.get("fraction"))
    if settings.get("kind") not in BUILT_IN:
        return summaries
    statistic = BUILT_IN[settings["kind"]].checked(**settings)
    centres, edges = statistic.points(), statistic.bin_edges()
    if centres is None or edges is None:
        return summaries
    # The file holds only the usable bins, which are found by their centres.
    kept = np.abs(centres - summaries.x[:, None]).argmin(axis=1)
    return replace(summaries, bin_edges=edges[kept])
