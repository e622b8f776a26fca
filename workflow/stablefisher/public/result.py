"""The result that Python's users get, which prints and saves itself."""

import io
import os
import warnings
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stablefisher.errors import InputError
from stablefisher.estimator.matrices import correlation
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import Forecast, OnDemand
from stablefisher.forecasts.next_runs import distinctly_named, next_runs, plan_record, save_table
from stablefisher.forecasts.record import CompleteForecast, complete_forecast, fields_of
from stablefisher.report import headline, page, terminal
from stablefisher.report.folder import check_replaceable
from stablefisher.report.records import Record, columns, identifiers, read_record
from stablefisher.storage import open_hdf5
from stablefisher.suite.model import Suite
from stablefisher.text.plain import counted

if TYPE_CHECKING:
    from getdist import MCSamples  # type: ignore[import-untyped]

_SAMPLES = 100_000  # enough for GetDist to draw smooth 95% contours


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Forecast):
    """A `Forecast` that prints as the terminal's table and verdict, and saves itself."""

    _name: str
    _record: OnDemand[Record]
    _source: tuple[Mapping[str, Suite], ForecastOptions] | None  # None if it was read from a file

    def __repr__(self) -> str:
        record = self._record.value
        return "\n".join([terminal.errors(self._name, record), *terminal.comparisons(record)])

    def _repr_html_(self) -> str:
        record = self._record.value
        notes = [*terminal.notes(record), *headline.compared(record)]
        return page.render("notebook.html", name=self._name, f=record, notes=notes)

    def save(
        self, folder: str | os.PathLike[str], *, title: str | None = None, all_figures: bool = False
    ) -> None:
        """Write what `stablefisher forecast` writes: the report, its numbers, figures and tables.

        The forecast is made again with its `extras`, which the report shows.

        Args:
            folder: The folder for the report. An earlier report in it is replaced.
            title: The report's title.
            all_figures: Also draw the figures of every check, and those of Dhawalikar et al.

        Raises:
            InputError: if a file of yours is in the way, or the result was read from a file.
        """
        suites, settings = self._made_from()
        check_replaceable(Path(folder))
        complete = complete_forecast(self._name, suites, settings)
        save_report(complete, suites, Path(folder), title, all_figures)

    def save_plan(
        self, path: str | os.PathLike[str], *, budget: int | None = None, one_round: bool = False
    ) -> None:
        """Write the table of runs that `stablefisher plan` writes, with the same options.

        Raises:
            InputError: if no run is planned, a fiducial value is unknown, or the file is there.
        """
        found = next_runs({self._name: self._made_from()}, (), budget, one_round)
        if not found.plan.boxes:
            raise InputError(plan_record(found)["text"])
        save_table(distinctly_named(found.runs()), Path(path))

    def _made_from(self) -> tuple[Mapping[str, Suite], ForecastOptions]:
        if self._source is None:
            raise InputError(
                "a result that was read from a file has no summaries to work from; copy its folder "
                "instead"
            )
        suites, settings = self._source
        if "" in suites:  # the report's captions need a name
            suites = {name or self._name: suite for name, suite in suites.items()}
            settings = settings.model_copy(update={"statistics": (self._name,)})
        return suites, settings

    def to_getdist(self) -> "MCSamples":
        """The Gaussian posterior as GetDist's samples. It needs `stablefisher[getdist]`.

        Derived parameters make the covariance singular, which only samples can hold. Theirs have
        exactly the forecast's covariance, and are centred on the fiducial values, or on 0 where
        one is unknown. Unbounded parameters are marginalised over and left out.

        Warns:
            UserWarning: if the forecast has not converged, which GetDist's plots don't show.
        """
        from getdist import MCSamples

        record, covariance = self._record.value, self.extended_covariance
        bounded = np.isfinite(np.diag(covariance))
        if not bounded.any():
            raise InputError("no error is bounded, so there is no posterior to sample")
        if not self.converged:
            warnings.warn(self.verdict.text, stacklevel=2)
        shown = [one for one, kept in zip(columns(record).values(), bounded, strict=True) if kept]
        covariance = covariance[np.ix_(bounded, bounded)]

        values, modes = np.linalg.eigh(correlation(covariance))
        root = (modes * np.sqrt(values.clip(0))).T * np.sqrt(np.diag(covariance))
        draws = np.random.default_rng(0).normal(size=(_SAMPLES, len(shown)))
        white = np.linalg.qr(draws - draws.mean(axis=0)).Q * np.sqrt(_SAMPLES)
        words = identifiers(columns(record))
        with redirect_stdout(io.StringIO()):  # GetDist says that it removed no burn-in
            return MCSamples(
                samples=white @ root + [one.fiducial or 0.0 for one in shown],
                names=[words[one.name] + ("*" if one.expression else "") for one in shown],
                labels=[one.tex for one in shown],
                label=self._name,
                sampler="uncorrelated",
            )


def read_forecast(path: str | os.PathLike[str], name: str | None = None) -> Result:
    """Read a result that `save`, the command or the workflow wrote, in this or any earlier release.

    Args:
        path: A report's folder, or a forecast.json.
        name: The forecast's name, if the file holds several.

    Returns:
        The result. What the file doesn't hold is None: each `point_covariance`, the details of
        the forecasts in `alone`, and whatever its release didn't have yet.

    Raises:
        InputError: if there is no such forecast.

    Examples:
        >>> import stablefisher as sf
        >>> sf.read_forecast("results/demo", "hmf").error("Om")  # doctest: +SKIP
    """
    name, record = read_record(path, name)
    report = Path(path) if Path(path).is_dir() else Path(path).parent
    matrix = report / record["folder"] / "projection.h5"
    fields = fields_of(record)
    if matrix.is_file():
        with open_hdf5(matrix, "projection") as file:
            fields["projection"] = file["projection"][()]
    return Result(**fields, _name=name, _record=OnDemand(lambda: record), _source=None)


def save_report(
    forecast: CompleteForecast,
    suites: Mapping[str, Suite],
    folder: Path,
    title: str | None,
    all_figures: bool,
) -> None:
    """Write the report of one forecast from those suites, for the command or for Python."""
    from stablefisher.report.forecast import write_forecast  # matplotlib is slow to load

    about = {name: " ".join(described(one)) for name, one in suites.items()}
    write_forecast(forecast, folder / "files", all_figures)
    page.write_report(title or forecast.name, [folder / "files"], folder, about)


def described(suite: Suite) -> list[str]:
    """A sentence on a suite's source and size, and then what was noted when it was read."""
    source = f"{suite.provenance['source']}: " if "source" in suite.provenance else ""
    rows = counted(len(suite.fiducial), "fiducial realization")
    return [f"{source}{suite.n_points} points, {rows}.", *suite.provenance.get("notes", ())]
