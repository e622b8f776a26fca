"""What the Snakefile does before Snakemake plans any job: check, refuse, lock and tidy.

`onstart` could not do it, since that is skipped in dry runs, in modules and with `--no-hooks`.
"""

import atexit
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from stablefisher.errors import InputError, listing
from stablefisher.pipeline.jobs.command_line import CommandLine
from stablefisher.pipeline.jobs.jobs import MORE, WorkflowJobs
from stablefisher.pipeline.jobs.lock import Lock
from stablefisher.pipeline.jobs.outdated import Outdated
from stablefisher.simulations.command.folders import users_files
from stablefisher.storage import NoRoomError, check_room

# Snakemake reruns a job that has this among its inputs, since it is newer than any output.
NOW = ".snakemake/stablefisher/now"

# The results folders that this process holds. A module is read again for each `use rule`.
_held: set[str] = set()


def start(jobs: WorkflowJobs, call: CommandLine) -> Outdated:
    """Find what is out of date, and if jobs are to run, get the results folder ready for them."""
    first_reading = jobs.folder not in _held
    _held.add(jobs.folder)
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    lock = Lock(jobs.results.path)
    if call.unlock:
        lock.clear()
    if first_reading and call.lock and (call.runs_jobs or call.deletes):
        until_exit.enter_context(lock.held())

    outdated = Outdated(jobs, call)
    if call.plans_jobs:
        _check_targets(jobs, call)
        outdated.boxes.check(call.most_boxes)
    if call.plans_jobs or call.deletes:
        check_users_files(jobs, call, outdated)
    if outdated.paths or not Path(NOW).exists():
        Path(NOW).parent.mkdir(parents=True, exist_ok=True)
        Path(NOW).write_text(f"{time.time()}\n")  # Snakemake would pass over the same content

    if first_reading and call.plans_jobs and outdated.reasons:
        reasons = f"Out of date:\n{listing(sorted(set(outdated.reasons)))}"
        if call.dry_run:  # last, where a long list of jobs doesn't hide it
            until_exit.callback(print, reasons)
        elif call.most_boxes is None:  # the loop's own changes are no news
            print(reasons, flush=True)
    commands = outdated.boxes.commands
    if first_reading and commands and commands.abridged:
        counts = [f"{rule}: {count:,} jobs" for rule, count in commands.job_counts().items()]
        heading = "To stay short, this dry run shows one box of each batch. A real run has:"
        until_exit.callback(print, f"{heading}\n{listing(counts)}")
    if first_reading and call.runs_jobs:
        logging.raiseExceptions = False  # or on a full disk each line of a log gives a traceback
        until_exit.callback(_tell_of_a_full_disk, jobs.results.path)
        until_exit.enter_context(jobs.results.claimed())
        prepare(jobs, outdated)
    return outdated


def prepare(jobs: WorkflowJobs, outdated: Outdated) -> None:
    """Store the boxes' new records, and remove the conclusions that are out of date.

    Snakemake removes an output only when its job starts, so a run that fails would leave them.
    """
    commands = outdated.boxes.commands
    if commands:
        commands.write_records()
        commands.remove_receipts()
    for path in outdated.dropped_forecasts().union(map(Path, outdated.conclusions)):
        jobs.results.remove(path)


def check_users_files(jobs: WorkflowJobs, call: CommandLine, outdated: Outdated) -> None:
    """Refuse a call that would remove or replace a user's file."""
    outputs = set(outdated.paths)
    if call.deletes or call.force_all:
        outputs.update(_all_outputs(jobs))
    if not any(word in target for target in call.targets for word in ("robustness", "appendices")):
        outputs = {path for path in outputs if MORE not in path} - {f"{jobs.folder}/robustness"}

    doomed = {file: ours for path in outputs for file, ours in jobs.results.contents(path).items()}
    for folder in outdated.dropped_forecasts():
        doomed |= {file: True for file, ours in jobs.results.contents(folder).items() if ours}
    if call.plans_jobs:
        doomed |= dict.fromkeys(jobs.results.foreign_logs(), False)
        for folder in outdated.boxes.commands.folders_due() if outdated.boxes.commands else ():
            doomed |= dict.fromkeys(users_files(folder), False)

    inputs = {(stat.st_dev, stat.st_ino) for stat in jobs.input_stats()} if doomed else set()
    faults = []
    for file, ours in sorted(doomed.items()):
        stat = file.lstat()
        if (stat.st_dev, stat.st_ino) in inputs:
            faults.append(f"{file}: the config names this as an input")
        elif not ours:
            faults.append(f"{file}: the workflow did not write this")
    if faults:
        raise InputError(
            "this run would remove or replace files of yours, so nothing was done. Move them, "
            f"or choose another `output`:\n{listing(faults)}"
        )


def _all_outputs(jobs: WorkflowJobs) -> Iterator[str]:
    yield from jobs.forecasts
    for name in jobs.config.summaries:
        yield from jobs.measured_files(name)
    patterns = ["report.html", "forecast.json", "comparisons", "robustness"]
    for name in jobs.config.summary_names:
        patterns += [f"summaries/{name}.h5", f"summaries/{name}{MORE}.h5", f"derivatives/{name}.h5"]
    if jobs.config.catalogs:
        patterns += [f"checks/{sample}.json" for sample in jobs.config.tracers]
        for cosmology, seeds in jobs.batches.every:
            yield from jobs.batches.tracer_folders(cosmology, seeds).values()
            patterns += [f"power/{cosmology}.h5", f"volumes/*/*/{cosmology}/{seeds}/draws*"]
        for sample, name in jobs.config.measured:
            yield from jobs.measurement_folders(sample, name + MORE)
    for pattern in patterns:
        yield from map(str, jobs.results.path.glob(pattern))


def _check_targets(jobs: WorkflowJobs, call: CommandLine) -> None:
    """Snakemake takes a file that exists as finished if no rule spells its path that way."""
    results = jobs.results.path.resolve()
    for target in call.targets:
        path = Path(target)
        if path.exists() and results in path.resolve().parents:
            spelled = f"{jobs.folder}/{path.resolve().relative_to(results)}"
            if (target if path.is_absolute() else os.path.relpath(target)) != spelled:
                raise InputError(f"{target}: the rules know this target as {spelled}; ask for that")


def _tell_of_a_full_disk(folder: Path) -> None:
    """On a full disk a job can't even write its log."""
    try:
        check_room(folder)
    except NoRoomError as error:
        print(f"Error: {error}", file=sys.stderr)
    except FileNotFoundError:
        pass
