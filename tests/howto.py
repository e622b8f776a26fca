"""Follow a how-to page as its reader would: write its files and run its commands."""

import re
import subprocess
from pathlib import Path

BLOCK = re.compile(
    r"^(?:<!-- file: (?P<name>[^\n]+?) -->\n+)?```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)


def fewer_figures(name):
    """The `changes` by which the config of that name draws only its main figures."""
    return [(f"name: {name}\n", f"name: {name}\nall_figures: false\n")]


def follow(page: Path, cwd: Path, changes=()) -> str:
    """Act on the page's fenced blocks in order, and return what the commands printed.

    A block under a line `<!-- file: NAME -->` is written to that file. Any other `sh` block is run
    in `cwd` by a bash of its own, and must succeed. `changes` are pairs of a text of the page and
    what to read in its place, such as a smaller size.
    """
    printed = []
    text = page.read_text(encoding="utf-8")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    for block in BLOCK.finditer(text):
        if block["name"]:
            target = cwd / block["name"]
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(block["text"], encoding="utf-8")
        elif block["language"] == "sh":
            done = subprocess.run(
                ["bash", "-euo", "pipefail", "-c", block["text"]],
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            assert done.returncode == 0, f"{page.name}:\n{block['text']}\n{done.stdout}"
            printed.append(done.stdout)
    assert printed, f"{page.name} has no commands"
    return "".join(printed)
