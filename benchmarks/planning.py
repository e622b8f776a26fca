"""How many boxes the loop of planning and running needs, and whether its answer can be trusted.

    python benchmarks/planning.py p3m [--trials 100] [--statistics vvf hmf]
    python benchmarks/planning.py synthetic [--trials 100]
    python benchmarks/planning.py simulator [--sets 5] [--fixed 0]

The loop is that of `stablefisher run --until-converged`, without the files.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from boxes import haloes
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.next_runs import next_runs, plan_for
from stablefisher.statistics.hmf import mass_function
from stablefisher.statistics.measurement import ENOUGH_BOXES, in_tilings, shifts_needed
from stablefisher.suite.join import joined_tilings
from stablefisher.suite.model import Parameter, Rows, suite_of
from stand_in import StandIn
from synthetic import true_sigma
from tables import heading, line

PILOT_SEEDS, MOST_BOXES = 10, 2000
FEW_SEEDS = 3  # in a pilot of 15 boxes
SETTINGS = ForecastOptions(statistics=("statistic",))


class Suite:
    """The boxes that have been run. `world` has `fiducial`, `steps` and `measure(values, seed)`.

    That gives a row for each sub-box, and `subboxes(seeds)` gives any shifted ones.
    """

    def __init__(self, world, fiducial_seeds):
        self.world, self.rows = world, defaultdict(dict)
        self.add(world.fiducial, fiducial_seeds)

    def add(self, values, seeds):
        offsets = tuple(round(values[name] - x, 10) for name, x in self.world.fiducial.items())
        self.rows[offsets] |= {str(seed): self.world.measure(values, int(seed)) for seed in seeds}

    def add_pairs(self, seeds):
        """The paper's design: ±Δ along each axis."""
        for name, step in self.world.steps.items():
            for side in (-1, 1):
                fiducial = self.world.fiducial
                self.add(fiducial | {name: round(fiducial[name] + side * step, 10)}, seeds)

    def follow(self, found):
        """Add the next round of a plan."""
        for run in plan_for(found.analyses, one_round=True).runs():
            self.add(run.values, [run.seed])

    @property
    def boxes(self):
        return sum(map(len, self.rows.values()))

    @property
    def fiducial_seeds(self):
        return sorted(map(int, self.rows[(0.0,) * len(self.world.fiducial)]))

    def plan(self, **options):
        world, rows, tables = self.world, [], []
        for offsets, boxes in self.rows.items():
            seeds = [seed for seed, box in boxes.items() for _ in box]
            rows.append(Rows(dict(zip(world.fiducial, offsets, strict=True)), seeds))
            tables += boxes.values()
        summaries = suite_of(
            rows,
            np.concatenate(tables),
            {name: Parameter(world.steps[name], x) for name, x in world.fiducial.items()},
            coordinates=np.arange(float(tables[0].shape[1])),
            subboxes=world.subboxes(self.fiducial_seeds),
        )
        return next_runs({"f": ({"statistic": summaries}, SETTINGS)}, **options)


def loop(suite):
    """Plan and run in rounds. Returns the last forecast, and the boxes added in each round."""
    rounds = []
    while True:
        found = suite.plan(budget=MOST_BOXES - sum(rounds), one_round=True)
        runs = found.runs()
        if not runs:
            return found.analyses["f"].result, rounds
        for run in runs:
            suite.add(run.values, [run.seed])
        rounds.append(len(runs))


@dataclass(frozen=True)
class Curved:
    """A statistic with unit scatter, in which the last parameter nearly mimics the first.

    The response has quadratic and cubic terms, with products of parameters. A run's own noise grows
    with its step, as it does in simulations.
    """

    parameters: int
    trial: int
    bend: float = 0.02  # of the response, at one step
    likeness: float = 0.75

    @cached_property
    def fiducial(self):
        return {f"p{k}": 1.0 for k in range(self.parameters)}

    @cached_property
    def steps(self):
        return dict.fromkeys(self.fiducial, 0.05)

    @cached_property
    def slopes(self):
        """(p, points) for one step."""
        x, k = np.linspace(0, 1, 6 * self.parameters), np.arange(self.parameters)[:, None]
        slopes = 0.5 + np.cos(np.pi * (k + 1) * x)
        slopes[-1] = self.likeness * slopes[0] + (1 - self.likeness) * slopes[-1]
        return 1.5 * slopes / np.linalg.norm(slopes[0])

    @cached_property
    def _bends(self):
        x, k = np.linspace(0, 1, 6 * self.parameters), np.arange(self.parameters)[:, None]
        return 1 + 0.5 * np.sin(np.pi * (k + 2) * x + k)

    def sigma(self, projection):
        return true_sigma(self.slopes / 0.05, np.eye(self.slopes.shape[1]), projection)

    def measure(self, values, seed):
        x = (np.array([values[name] for name in self.fiducial]) - 1) / 0.05
        slopes, bends = self.slopes, self._bends
        ratio = self.bend * (x @ bends)
        response = (x @ slopes) * (1 + ratio) + self.bend * x**2 @ (slopes * (bends - 1))
        response += self.bend**2 * x**3 @ (slopes * bends)
        shared = np.random.default_rng([self.trial, seed]).standard_normal(len(response))
        if not x.any():
            return shared[None]
        key = [self.trial, seed, *np.round(1e6 * (x + 100)).astype(int)]
        own = 0.4 * max(abs(x).max(), 1) ** 0.2
        noise = np.random.default_rng(key).standard_normal(len(response))
        return (response + np.sqrt(1 - own**2) * shared + own * noise)[None]

    def subboxes(self, seeds):
        return None


def within_two(predicted, needed):
    return (predicted <= 2 * needed) & (needed <= 2 * predicted)


def synthetic_trial(parameters, trial):
    """(whether each interval holds, converged, boxes predicted, boxes needed, error over truth)."""
    world = Curved(parameters, trial)
    suite = Suite(world, range(1, 401))
    suite.add_pairs(range(1, PILOT_SEEDS + 1))
    predicted = suite.plan().plan.boxes
    result, rounds = loop(suite)
    truth, (low, high) = world.sigma(result.projection), result.sigma_interval.T
    holds = (low <= truth) & (truth <= high)
    return holds, result.converged, predicted, sum(rounds), result.sigma / truth


def synthetic(trials):
    heading("Parameters", "Converged", "Held", "Misled", "Boxes added", "Predicted within ×2")
    for parameters in (2, 6):
        found = zip(*(synthetic_trial(parameters, k) for k in range(trials)), strict=True)
        holds, converged, predicted, needed, ratios = map(np.array, found)
        near = within_two(predicted, needed)
        misled = converged & (abs(np.log(ratios)) > np.log(4 / 3)).any(axis=1)
        shares = (f"{values.mean():.0%}" for values in (converged, holds, misled))
        line(parameters, *shares, f"{np.median(needed):.0f}", f"{near.mean():.0%}")


def small_pilot(world):
    suite = Suite(world, range(1, FEW_SEEDS + 1))
    suite.add_pairs(range(1, FEW_SEEDS + 1))
    return suite


def p3m(statistics, trials):
    """From 15 boxes of the stand-in. A plan's count is set against the boxes that were added."""
    heading(
        *("Statistic", "Converged", "Boxes in all", "10th to 90th percentile", "Held", "Misled"),
        *("Pilot's count within ×2", "In its range", "Next count within ×2"),
    )
    for statistic in statistics:
        boxes, marks = [], []
        for trial in range(trials):
            suite = small_pilot(StandIn(statistic, trial))
            first, pilot = suite.plan(), suite.boxes
            suite.follow(first)
            second, after = suite.plan(), suite.boxes
            result, _ = loop(suite)
            truth, (low, high) = suite.world.sigma(result.projection), result.sigma_interval.T
            fewest, most = first.span or (first.plan.boxes, first.plan.boxes)
            boxes.append(suite.boxes)
            marks.append(
                [
                    result.converged,
                    np.mean((low <= truth) & (truth <= high)),
                    result.converged and abs(np.log(result.sigma / truth)).max() > np.log(4 / 3),
                    within_two(first.plan.boxes, suite.boxes - pilot),
                    fewest <= suite.boxes - pilot <= (most or np.inf),
                    within_two(second.plan.boxes, suite.boxes - after),
                ]
            )
        converged, *shares = (f"{share:.0%}" for share in np.mean(marks, axis=0))
        few, median, many = np.percentile(boxes, [10, 50, 90])
        line(statistic, converged, f"{median:.0f}", f"{few:.0f} to {many:.0f}", *shares)


class Simulator:
    """The mass function in 2³ sub-boxes of 100 Mpc/h and 64³ particles, at the paper's steps."""

    fiducial = {"Om": 0.3138, "ns": 0.9649}  # noqa: RUF012
    steps = {"Om": 0.01569, "ns": 0.048245}  # noqa: RUF012
    log_edges = np.array([13.2, 13.35, 13.5, 13.7, 13.95, 14.3, 16])
    per_side = 2

    def __init__(self, first_seed):
        self.first_seed = first_seed

    def measure(self, values, seed):
        return self._counts(None, haloes(values, self.first_seed + seed, 64), self.per_side)

    def subboxes(self, seeds):
        shifts = shifts_needed(self.per_side, FEW_SEEDS) if len(seeds) <= ENOUGH_BOXES else 1
        tiled = [self._tiled(seed, shifts) for seed in seeds]
        return joined_tilings(tiled, 100.0, of_whole_boxes=False)

    @cache  # noqa: B019
    def _tiled(self, seed, shifts):
        box = haloes(self.fiducial, self.first_seed + seed, 64)
        return in_tilings(None, box, self._counts, self.measure(self.fiducial, seed), shifts)

    def _counts(self, _, box, per_side):
        return mass_function(box.positions, 100.0, box.masses, self.log_edges, per_side, False)


def simulator(sets, fixed):
    """No two sets of seeds share a box."""
    columns = "Rounds", "Fiducial boxes", "All boxes", "σ(Ωm), %", "90% interval", "Verdict"
    heading("Seed set", "Design", *columns)

    def report(place, design, rounds, suite, result):
        sigma, low, high = 100 / 0.3138 * np.array([result.sigma[0], *result.sigma_interval[0]])
        shown = f"{sigma:.0f}", f"{low:.0f} to {high:.0f}", result.verdict.status
        line(place + 1, design, rounds, len(suite.fiducial_seeds), suite.boxes, *shown)

    for place in range(sets):
        suite = small_pilot(Simulator(1000 * place))
        result, rounds = loop(suite)
        report(place, "planned", len(rounds), suite, result)
    for place in range(fixed):
        suite = Suite(Simulator(1000 * place), ())
        # Looking as often as the loop does gives the fixed design as many chances to pass.
        counts = (FEW_SEEDS, 10, 20, 40, 80, 120, 160, 200, 250, 300, 400, 500, 600)
        for count in counts:
            suite.add(suite.world.fiducial, range(1, count + 1))
            suite.add_pairs(range(1, count + 1))
            result = suite.plan(budget=0).analyses["f"].result
            if result.converged:
                break
        report(place, "±Δ", counts.index(count), suite, result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["p3m", "synthetic", "simulator"])
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--statistics", nargs="+", default=["vvf", "hmf"])
    parser.add_argument("--sets", type=int, default=5, help="of seeds, for the loop")
    parser.add_argument("--fixed", type=int, default=0, help="of seeds, for the fixed design")
    arguments = parser.parse_args()
    if arguments.kind == "p3m":
        p3m(arguments.statistics, arguments.trials)
    elif arguments.kind == "synthetic":
        synthetic(arguments.trials)
    else:
        simulator(arguments.sets, arguments.fixed)


if __name__ == "__main__":
    main()
