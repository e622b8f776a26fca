"""What a call of Snakemake asks for, as far as the Snakefile must know it."""

import os
import sys
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from stablefisher.errors import InputError

DECISION = "outdated_boxes"  # the key of --config that says what to do with them
MOST_BOXES = "STABLEFISHER_MOST_BOXES"  # the variable by which the loop limits one call

# With any of these options, Snakemake does something other than run jobs.
_OTHER_TASKS = (
    *("lint", "list_rules", "list_target_rules", "print_compilation", "containerize", "archive"),
    *("dag", "rulegraph", "filegraph", "d3dag", "summary", "detailed_summary", "touch", "unlock"),
    *("list_changes", "list_input_changes", "list_params_changes", "list_untracked"),
    *("list_conda_envs", "conda_create_envs_only", "conda_cleanup_envs", "generate_unit_tests"),
    *("cleanup_metadata", "cleanup_shadow", "container_cleanup_images"),
    *("delete_all_output", "delete_temp_output"),
)
_WITH_THE_REPORT = {"all", "report", "report.html", "forecast.json"}


@dataclass(frozen=True)
class CommandLine:
    """The options of a call. The defaults are those of a plain run."""

    plans_jobs: bool = True  # as a run and a dry run do
    dry_run: bool = False
    lock: bool = True
    unlock: bool = False
    deletes: bool = False
    targets: tuple[str, ...] = ()
    stops_early: bool = False  # before some rule
    force_all: bool = False
    forced: tuple[str, ...] = ()  # rules and files
    decision: str | None = None  # on finished boxes that are out of date: remake or keep
    most_boxes: int | None = None

    @property
    def runs_jobs(self) -> bool:
        return self.plans_jobs and not self.dry_run

    @property
    def asks_for_the_report(self) -> bool:
        names = {Path(target).name for target in self.targets} or {"all"}
        asked = names & _WITH_THE_REPORT or "robustness" in self.targets
        return bool(asked) and not self.stops_early

    def forces(self, rule: str) -> bool:
        """Whether --forcerun names a rule, which as part of a module may have a prefix."""
        return any(name == rule or name.endswith(f"_{rule}") for name in self.forced)

    @classmethod
    def from_options(cls, options: Namespace) -> Self:
        """From what Snakemake's parser makes of the arguments."""
        only_reports = options.report and not options.report_after_run
        other_task = only_reports or any(getattr(options, name, None) for name in _OTHER_TASKS)
        pairs = (pair.partition("=") for pair in options.config or ())
        decision = {key: value for key, _, value in pairs}.get(DECISION)
        if decision not in (None, "remake", "keep"):
            raise InputError(f"--config {DECISION}: give remake or keep, not {decision!r}")
        forced = [*(options.forcerun or ()), *(options.targets if options.force else ())]
        most_boxes = os.environ.get(MOST_BOXES)
        return cls(
            plans_jobs=not other_task,
            dry_run=options.dryrun,
            lock=not options.nolock,
            unlock=options.unlock,
            deletes=options.delete_all_output or options.delete_temp_output,
            targets=tuple(options.targets),
            stops_early=bool(options.until or options.omit_from),
            force_all=options.forceall,
            forced=tuple(forced),
            decision=decision,
            most_boxes=int(most_boxes) if most_boxes else None,
        )

    @classmethod
    def of_this_process(cls, dry_run: bool) -> Self:
        """A program that calls Snakemake's API has arguments of its own, so it is a plain run."""
        from snakemake.cli import get_argument_parser

        program = sys.argv[0].removesuffix("/__main__.py")
        if not program.endswith("snakemake"):
            return cls(dry_run=dry_run)
        call = cls.from_options(get_argument_parser().parse_args(sys.argv[1:]))
        return replace(call, dry_run=dry_run)  # which a profile may ask for
