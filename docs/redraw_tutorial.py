"""Follow the tutorial in a new folder, print its output, and redraw its figures.

    PYTHONPATH=tests python docs/redraw_tutorial.py FOLDER

It needs poppler's `pdftoppm`. An image under a line `<!-- figure: PDF -->` is made from that PDF,
as it is at that point of the page.
"""

import re
import subprocess
import sys
from pathlib import Path

from howto import follow

DOCS = Path(__file__).parent
FIGURE = re.compile(r"<!-- figure: (\S+) -->\n!\[.*\]\((\S+)\.png\)")


def main(folder: Path) -> None:
    folder.mkdir()
    *pieces, _ = FIGURE.split((DOCS / "tutorial.md").read_text(encoding="utf-8"))
    for text, pdf, name in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if "```sh" in text:
            (folder / "step.md").write_text(text, encoding="utf-8")
            print(follow(folder / "step.md", folder), flush=True)
        options = ["-png", "-singlefile", "-r", "110"]
        subprocess.run(["pdftoppm", *options, folder / pdf, DOCS / name], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
