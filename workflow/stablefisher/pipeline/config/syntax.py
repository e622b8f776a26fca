"""Faults in a config's text, which Snakemake passes over or reports without their line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from stablefisher.errors import InputError, listing


def check_syntax(path: str | Path) -> None:
    """Refuse a config that can't be parsed, or that gives a key twice in one block."""
    try:
        faults = _faults(Path(path).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return  # Snakemake says so, if it needs the file
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        faults = [f"line {line}: this is not UTF-8 text; save the file as UTF-8"]
    if faults:
        raise InputError(f"{path}:\n{listing(faults)}")


def _faults(text: str) -> list[str]:
    # Snakemake also takes JSON, which is YAML unless it is indented with tabs.
    with suppress(ValueError):
        json.loads(text)
        text = text.replace("\t", " ")
    try:
        yaml.full_load(text)  # which also meets unknown tags, and blocks that are used as keys
        return list(_repeated_keys(yaml.compose(text), set()))
    except yaml.YAMLError as error:
        return [_syntax_fault(error, text)]


def _syntax_fault(error: yaml.YAMLError, text: str) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return f"line {line}: {error.reason}"
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    fault = f"line {error.problem_mark.line + 1}: {error.problem}"
    if error.context_mark:
        fault += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return fault


def _repeated_keys(node: yaml.Node | None, seen: set[int]) -> Iterator[str]:
    """`seen` are the nodes already visited, since an alias stands for an earlier one."""
    if not isinstance(node, yaml.CollectionNode) or id(node) in seen:
        return
    seen.add(id(node))
    lines: dict[str, int] = {}
    for item in node.value:
        if isinstance(node, yaml.MappingNode):
            key, item = item
            line = key.start_mark.line + 1
            if key.value in lines and key.value != "<<":
                yield f"line {line}: {key.value} is given twice, first on line {lines[key.value]}"
            lines.setdefault(key.value, line)
        yield from _repeated_keys(item, seen)
