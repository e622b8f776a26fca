import pytest

from stablefisher import InputError
from stablefisher.text.delimited import read_table

CLEAN = "path,seed,Om\na.list,1,0.3\nb.list,2,0.31\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
    table = read_table(tmp_path / "sheet.csv", ["path", "seed"])
    assert table.column("seed")
    return table


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("0.", "0,"),
        "\ufeff" + CLEAN.replace("\n", "\r\n").replace("path,seed", "Path,SEED"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        CLEAN.replace("a.list", '"a.list"') + "# c.list,3,0.3\n",
        "The path and seed of each run\n\n" + CLEAN,
        "path seed list\n" + CLEAN,
        "# " + CLEAN,
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    table = read(tmp_path, text)
    assert [name.lower() for name in table.names] == ["path", "seed", "om"]
    assert table.column("PATH") == ["a.list", "b.list"]
    assert table.numbers("om") == [0.3, 0.31]


def test_fields_keep_their_spaces_and_rows_their_lines(tmp_path):
    table = read(tmp_path, 'Title\npath,seed\n\n"a, b",1\nmy file,\n')
    assert (table.rows, table.lines) == ([["a, b", "1"], ["my file", ""]], [4, 5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("path,seed\n", "no rows"),
        (CLEAN.replace("seed", "sead"), "no column 'seed'.*path, sead, Om"),
        (CLEAN.replace("Om", "Seed"), "two columns are named 'seed'"),
        (CLEAN + "c.list,3\n", "line 4: 2 fields"),
        (CLEAN + "c.list,3,0,3\n", "line 4: 4 fields"),
        (CLEAN + "c.list,3,nan\n", "line 4: 'nan' is not a finite number"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"sheet.csv.*{cause}"):
        read(tmp_path, text).numbers("Om")


def test_an_unreadable_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(tmp_path, CLEAN, "utf-16")
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv", ["path"])


def test_a_filled_column_with_no_name_is_not_dropped(tmp_path):
    (tmp_path / "table.csv").write_text("seed,,b\n1,2,3\n")
    with pytest.raises(InputError, match="line 2: column 2 has a value but no name"):
        read_table(tmp_path / "table.csv", ["seed"])
