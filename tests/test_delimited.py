"""One detector finds the header of every text table."""

import numpy as np
import pytest

from stablefisher.text.delimited import find_header, find_layout, whole_number

ROWS = "".join(f"{a},{b},{c}\n" for a, b, c in np.random.default_rng(0).random((12, 3)))


def layout(text, **options):
    return find_layout("a.csv", text.splitlines(keepends=True), "xyz", **options)


@pytest.mark.parametrize(
    ("above", "names", "header_line"),
    [
        ("", "0 1 2", None),
        ("x,y,z\n", "x y z", 1),
        ("Of x, y, z, and more\n\n# x,y,z\n", "x y z", 3),
        ("0,1,2\n", "0 1 2", 1),
        ("8,9,10\n\n", "8 9 10", 1),
        ("A title\n# a,b,c\n8,9,10\n", "8 9 10", 3),
    ],
)
def test_a_header_is_never_a_row(above, names, header_line):
    found = layout(above + ROWS)
    assert (found.names, found.header_line) == (names.split(), header_line)
    assert ("".join(found.head), found.first_row) == (above, ROWS.split()[0].split(","))


@pytest.mark.parametrize("text", ["x,y,z\n0,1,2\n" + ROWS, "a,b,c\n0,1,2\n" + ROWS])
def test_whole_numbers_under_a_header_are_a_row(text):
    assert layout(text).first_row == ["0", "1", "2"]


def test_whole_numbers_above_others_are_a_row():
    assert layout("8,9,10\n" + "1,2,3\n" * 12).head == []


def test_a_single_column_under_a_comment_that_is_no_header():
    found = layout("# Nhalos=123 BoxSize=1000\n0\n2.5\n", least=1)
    assert found.first_row == ["0"]
    assert layout("# Nhalos=123 BoxSize=1000 z=0\n0 1\n2.5 3.5\n", least=1).header_line is None


def test_a_title_that_mentions_the_names_is_not_the_header():
    lines = ["cosmology seed path of each run", "path;Seed;cosmology", "a;1;b"]
    header = find_header(lines, ["cosmology", "seed", "path"])
    assert (header.line, header.delimiter) == (2, ";")


@pytest.mark.parametrize(
    ("text", "number"),
    [("1E+00", 1), ("1,2E+01", 12), (str(2**63 - 1), 2**63 - 1), ("1,000", None), ("inf", None)],
)
def test_whole_numbers_as_spreadsheets_save_them(text, number):
    assert whole_number(text) == number


def test_tabs_separate_fields_that_hold_spaces():
    assert layout("x\ty\tz\thalo name\n1.5\t2\t3\tNGC 1\n").names == [*"xyz", "halo name"]
