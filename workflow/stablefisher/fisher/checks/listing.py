"""The list of checks. Where several withhold the verdict, the first is named as its limit."""

from stablefisher.fisher.checks.assumptions import (
    boxes_scatter,
    non_gaussian,
    periodic_boxes,
    shared_nuisance,
    sparse_realizations,
)
from stablefisher.fisher.checks.draft import Check, Draft
from stablefisher.fisher.checks.hypercube import disagreement, false_match, outside
from stablefisher.fisher.checks.jitter import jitter
from stablefisher.fisher.checks.points import kinks, lossy_selection, set_aside
from stablefisher.fisher.checks.rows import copies, hidden_twins, one_seed, unmatched
from stablefisher.fisher.checks.steps import long_steps, one_sided
from stablefisher.fisher.result import Finding

CHECKS: tuple[Check, ...] = (
    boxes_scatter,
    outside,
    disagreement,
    unmatched,
    hidden_twins,
    kinks,
    jitter,
    long_steps,
    one_sided,
    sparse_realizations,
    non_gaussian,
    periodic_boxes,
    lossy_selection,
    shared_nuisance,
    one_seed,
    false_match,
    copies,
    set_aside,
)


def run_checks(draft: Draft) -> tuple[Finding, ...]:
    """Everything that the checks find."""
    return tuple(finding for check in CHECKS for finding in check(draft))
