"""The library's floors, as docs/development.md gives them."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import stablefisher

LIBRARY = Path(stablefisher.__file__).parent
# From the bottom. What is not named here, such as `errors` and `text`, lies below them all.
FLOORS = (
    *("catalogs", "simulations", "statistics", "suite", "estimator", "fisher", "paper"),
    *("design", "forecasts", "report", "public", "pipeline", "cli"),
)
TREES = {
    ".".join(path.relative_to(LIBRARY).with_suffix("").parts): ast.parse(path.read_text("utf-8"))
    for path in LIBRARY.rglob("*.py")
    if path.name != "__init__.py"
}


def imported(tree):
    """The library's modules that one imports, also within functions or only for types."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    ours = {name for name in names if name.startswith("stablefisher.")}
    return {name.removeprefix("stablefisher.") for name in ours} & set(TREES)


IMPORTS = {module: imported(tree) for module, tree in TREES.items()}


def floor(module):
    package = module.partition(".")[0]
    return FLOORS.index(package) if package in FLOORS else -1


def test_no_module_imports_from_a_higher_floor():
    assert "fisher.inputs" in IMPORTS["forecasts.assemble"]
    upward = [(a, b) for a, others in IMPORTS.items() for b in others if floor(b) > floor(a)]
    assert not upward


def test_no_imports_go_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(TREES)


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_the_estimator_knows_only_arrays():
    used = {b for a, others in IMPORTS.items() if a.startswith("estimator.") for b in others}
    assert {name for name in used if not name.startswith("estimator.")} == {"arrays"}
