"""From stored summaries to forecasts."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stablefisher.stages.recipes import ExternalRecipe, ForecastRecipe
from stablefisher.summaries.hdf5 import read_hdf5, write_summaries
from stablefisher.summaries.model import Summaries
from stablefisher.summaries.read import read_summaries


def adopt_summaries(recipe: ExternalRecipe, source: Path, output: Path) -> None:
    """Store a user's summaries as the workflow's own, with what the config says of them."""
    known = recipe.parameters
    summaries = read_summaries(
        source,
        fiducial_values={p.name: p.fiducial for p in known if p.fiducial is not None},
        steps={p.name: p.step for p in known if p.step},
        labels={p.name: p.label for p in known if p.label},
        volume=recipe.volume,
    )
    write_summaries(output, summaries)


def store_forecast(recipe: ForecastRecipe, summaries: Sequence[Path], output: Path) -> None:
    from stablefisher.report.forecast import write_forecast

    write_forecast(recipe.name, _parts(recipe, iter(summaries)), recipe.settings, output)


def store_robustness(
    title: str, recipes: Sequence[ForecastRecipe], summaries: Sequence[Path], output: Path
) -> None:
    """`summaries` are those of each forecast in turn."""
    from stablefisher.report.robustness import write_robustness

    files = iter(summaries)
    write_robustness(title, {r.name: (_parts(r, files), r.settings) for r in recipes}, output)


def _parts(recipe: ForecastRecipe, files: Iterator[Path]) -> dict[str, Summaries]:
    return {name: read_hdf5(next(files)) for name in recipe.settings.statistics}
