"""The list of checks. Where several withhold the verdict, the first is named as its limit."""

from stablefisher.fisher.checks.diagonal import diagonal
from stablefisher.fisher.checks.evidence import Check, Evidence
from stablefisher.fisher.checks.independence import copies, hidden_twins, one_seed
from stablefisher.fisher.checks.jitter import jitter
from stablefisher.fisher.checks.kinks import kinks
from stablefisher.fisher.checks.loss import lossy_selection
from stablefisher.fisher.checks.matching import unmatched
from stablefisher.fisher.checks.non_gaussian import non_gaussian
from stablefisher.fisher.checks.set_aside import set_aside
from stablefisher.fisher.checks.shared_nuisance import shared_nuisance
from stablefisher.fisher.checks.steps import long_steps, one_sided
from stablefisher.fisher.result import Finding

CHECKS: tuple[Check, ...] = (
    unmatched,
    hidden_twins,
    kinks,
    jitter,
    long_steps,
    one_sided,
    diagonal,
    non_gaussian,
    lossy_selection,
    shared_nuisance,
    one_seed,
    copies,
    set_aside,
)


def run_checks(evidence: Evidence) -> tuple[Finding, ...]:
    """Everything that the checks find."""
    return tuple(finding for check in CHECKS for finding in check(evidence))
