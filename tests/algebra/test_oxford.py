import pytest

from hymkit.algebra.errors import InputError
from hymkit.algebra.oxford import CicyEntry, read_cicy_list

TEXT = """\
Num    : 1
NumPs  : 2
NumPol : 1
Eta    : -168
H11    : 2
H21    : 86
C2     : {24, 44}
Redun  : {0, 0, 0, 0, 0}
{2}
{4}

Num    : 2
NumPs  : 2
NumPol : 2
Eta    : 0
H11    : 0
H21    : 0
C2     : {0, 72}
Redun  : {0, 0, 0, 0, 0}
{4, 0}
{0, 3}
"""
ENTRIES = (
    CicyEntry(1, ((1, 2), (3, 4)), -168, (2, 86), (24, 44), (0,) * 5),
    CicyEntry(2, ((3, 4, 0), (2, 0, 3)), 0, None, (0, 72), (0,) * 5),
)
SAVED_AS = {
    "plain": TEXT,
    "crlf and bom": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "stray spaces": TEXT.replace("\n", " \t\n  ").replace(",", " ,\u00a0"),
    "no spaces": TEXT.replace(" ", "").strip(),
    "more blank lines": "\n" + TEXT.replace("\n", "\n\n"),
    "no blank lines": TEXT.replace("\n\n", "\n"),
    "upper case": TEXT.upper(),
}
DAMAGE = [
    ("Num    : 1\n", "", "line 1: expected the first entry to start"),
    ("Num    : 2\n", "", "line 12: entry 1 has a second NumPs"),
    ("Num    : 2", "Num    : 1", "line 12: entry 1 occurs for the second time"),
    ("H21    : 86\n", "", "line 1: entry 1 has no H21"),
    ("H21    : 86", "H21    : 8b", "line 6: expected an integer for H21, found '8b'"),
    ("H21    : 86", "H12    : 86", "line 6: expected a row in braces or one of"),
    ("H21    : 86", "H21    : 68", "line 4: expected Eta = 2"),
    ("{24, 44}", "{24}", "line 7: C2 has 1 numbers"),
    ("{4}", "{5}", "line 1: expected a threefold"),
    ("{4, 0}", "{4}", "line 20: expected NumPol = 2 degrees"),
    ("{4, 0}", "{5, -1}", "line 20: .* none negative"),
    ("{0, 3}\n", "{0,", "line 21: expected integers in braces"),
    ("{0, 3}\n", "", "line 20: entry 2 has 1 rows, but NumPs is 2"),
    (TEXT, "\n", "it is empty"),
]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    return read_cicy_list(tmp_path / "list.txt")


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(tmp_path, form):
    assert read(tmp_path, SAVED_AS[form]) == ENTRIES


@pytest.mark.parametrize("old, new, message", DAMAGE, ids=[message for *_, message in DAMAGE])
def test_damage_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, TEXT.replace(old, new))


def test_unreadable_files(tmp_path):
    with pytest.raises(InputError, match="absent.txt"):
        read_cicy_list(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, TEXT, "utf-16")


def test_an_entry_builds_its_manifold():
    assert [entry.is_product for entry in ENTRIES] == [False, True]
    assert [tuple(entry.manifold().c2) for entry in ENTRIES] == [entry.c2 for entry in ENTRIES]
