"""The figures of docs/study.md, and its picture: python benchmarks/study.py"""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np

import p3m
from stablefisher.bundle import ROOT
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.studies import robustness_of
from tables import heading, line

PER_CENT = 5 / p3m.STEPS  # a step is 5% of the fiducial value
PAPERS_CUTS = {"z_max": 1.3, "n_points": 13, "min_separation": 2}
TRIALS = 40


def forecast(suite, **options):
    """`sf.forecast`, without the time that its plan takes."""
    return analyse({"": suite}, ForecastOptions(statistics=("",), **options)).result


def pair(sigma):
    return " / ".join(f"{one:.3g}" for one in sigma * PER_CENT)


def median_kl(estimate):
    return estimate.convergence.kl[estimate.convergence.quoted, 1]


def truth(statistic, conditional=False):
    """From a plain fit to all 554 boxes."""
    points = np.arange(p3m.whole(statistic).n_points)
    return p3m.Part(statistic, 101, {}).sigma(points, conditional)


def claims():
    """The paper's method on its own design, and its appendices. Returns its estimate."""
    unsampled = p3m.whole("vvf-all-tracers")
    suite = replace(p3m.papers(p3m.whole("vvf")), other_subsamples={0: unsampled.values})
    found = robustness_of("vvf", {"": suite}, ForecastOptions(statistics=("",), **PAPERS_CUTS))
    heading("Variant", "Valid points", "Cuts relaxed", "Points", "Its estimate", "KL")
    for study in ("subsampling", "step", "order"):
        for one in found.studies[study]:
            paper = one.result.paper
            figures = len(paper.points), pair(paper.sigma), f"{median_kl(paper):.2f}"
            line(f"{study} {one.label}", one.valid, one.relaxed, *figures)

    paper, rng = found.reference.result.paper, np.random.default_rng(0)
    sets = [np.sort(rng.choice(200, len(paper.points), replace=False)) for _ in range(TRIALS)]
    random = [forecast(unsampled, points=one.tolist()).paper for one in sets]
    for level in (16, 50, 84):
        ratio = np.percentile([one.sigma / paper.sigma for one in random], level, axis=0)
        kl = np.percentile([median_kl(one) for one in random], level)
        print(f"Random points, percentile {level}: errors {ratio.round(2)} times, KL {kl:.2f}")
    print("Its estimate with the other fixed:", pair(np.diag(paper.fisher) ** -0.5))
    return paper


def errors():
    """The corrected forecasts, beside the plain fit."""
    heading("Statistic", "Boxes", "Errors", "From", "To", "Verdict", "With the other fixed")
    for name in ("vvf", "hmf"):
        for suite in (p3m.papers(p3m.whole(name)), p3m.whole(name)):
            one = forecast(suite)
            figures = map(pair, (one.sigma, *one.sigma_interval.T))
            line(name, one.simulations, *figures, one.verdict.status, pair(one.conditional_sigma))
        line(name, 554, pair(truth(name)), "", "", "plain fit", pair(truth(name, conditional=True)))


def other_boxes():
    """As many boxes as the paper has, most of them along the degeneracy."""
    design = p3m.Part("vvf", 41, {(2, 0): 5, (0, 2): 5, (4, -3.6): 80})
    results = [forecast(design.draw(trial)["fiducial"]) for trial in range(TRIALS)]
    true = truth("vvf")
    low, high = np.moveaxis([one.sigma_interval for one in results], -1, 0)
    held = ((low < true) & (true < high)).all(axis=1).sum()
    converged = sum(one.converged for one in results)
    print(f"Of {TRIALS} sets of 221 other boxes, {converged} converge and {held} hold the truth")


def draw(paper):
    """The paper's ellipse and the converged one, and σ(Ωm) as pairs join the paper's boxes."""
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    suite, angle = p3m.whole("vvf"), np.linspace(0, 2 * np.pi, 200)
    whole = forecast(suite)
    estimates = {"Corrected, 554 boxes": whole, "The paper's estimate, 221 boxes": paper}
    for label, estimate in estimates.items():
        ellipse = np.linalg.cholesky(estimate.covariance) @ [np.cos(angle), np.sin(angle)]
        left.plot(*ellipse * PER_CENT[:, None], label=label)
    left.set(xlabel="Change in Ωm (%)", ylabel="Change in ns (%)", title="1σ ellipses")
    left.legend(frameon=False)

    steps, seeds = abs(suite.offsets / p3m.STEPS), suite.seeds.astype(int)
    papers = ~suite.moved | ((steps.max(axis=1) < 2.01) & (seeds <= 10))
    along = steps.all(axis=1)
    for pairs in (0, 10, 20, 30, 40, 50, 60, 70, 80, 87):
        one = forecast(suite.only(papers | (along & (seeds <= pairs))))
        sigma, interval = one.sigma[0] * PER_CENT[0], one.sigma_interval[0] * PER_CENT[0]
        right.vlines(one.simulations, *np.minimum(interval, 1e3), color="C0")
        face = "C0" if one.converged else "white"
        right.plot(one.simulations, sigma, "o", color="C0", markerfacecolor=face)
    right.axhline(truth("vvf")[0] * PER_CENT[0], color="0.4", ls=":", label="Plain fit, 554 boxes")
    right.plot(221, paper.sigma[0] * PER_CENT[0], "s", color="C1", label="The paper's estimate")
    right.set(xlabel="Boxes", ylabel="σ(Ωm) (%)", ylim=(0, 200))
    right.set_title("Corrected errors, filled if converged")
    right.legend(frameon=False)
    figure.savefig(ROOT / "docs/study.png", dpi=110)


if __name__ == "__main__":
    estimate = claims()
    errors()
    other_boxes()
    draw(estimate)
