"""The manual's site, which `make docs` builds with Sphinx.

Its source is the whole checkout, so that every relative link is the same here as on GitHub.
"""

import re
from typing import Any

from sphinx.application import Sphinx

import stablefisher

# The sidebar. A page that is missing from it fails the build.
NAVIGATION = {
    "Getting started": [
        "docs/tutorial",
        "docs/real-boxes",
        "docs/covariance",
        "docs/own-catalogues",
        "docs/hypercubes",
        "docs/own-summaries",
    ],
    "How-to guides": [
        "docs/own-statistic",
        "docs/own-files",
        "docs/forecast-paper",
        "docs/options",
        "docs/planning",
        "docs/repeats",
        "docs/own-simulations",
        "docs/cluster",
    ],
    "Method": [
        "docs/method",
        "docs/estimator",
        "docs/reference",
        "docs/paper-estimate",
        "docs/calibration",
        "docs/study",
    ],
    "Reference": [
        "config/README",
        "docs/commands",
        "docs/api",
        "docs/api-results",
        "docs/outputs",
        "docs/forecast-json",
        "docs/catalogues",
        "docs/summaries",
        "docs/statistics",
        "docs/tessellation",
        "docs/simulator",
    ],
    "Project": ["docs/extending", "docs/development", "CHANGELOG"],
}

project = "stablefisher"
release = stablefisher.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
    "sphinx_click",
]

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "config/README.md", "docs/*.md", "docs/*.rst"]
exclude_patterns = [".*", "build", "downloads", "results"]

myst_enable_extensions = ["dollarmath", "html_image"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
highlight_language = "none"
smartquotes = False  # or an option's two hyphens would become a dash

default_role = "literal"  # docstrings mark code as Markdown does
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give shapes, which say more

html_theme = "furo"
html_title = f"stablefisher {release}"
html_extra_path = ["index.html"]
html_copy_source = False
html_show_copyright = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Hang the sidebar on the README, where GitHub would show it as stray code."""
    if page == root_doc:
        for caption, pages in NAVIGATION.items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""]
            source[0] += "\n".join(lines)


def escape_markup(*arguments: Any) -> None:
    """In help and docstrings |U| is an absolute value and '*=' a wildcard, and not markup."""
    lines = arguments[-1]
    lines[:] = [re.sub(r"(?<![\w`])\|(?=\w+\|)", r"\\|", line) for line in lines]
    lines[:] = [line.replace("'*='", r"'\*='") for line in lines]


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", escape_markup)
    app.connect("sphinx-click-process-options", escape_markup)
