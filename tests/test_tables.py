"""Tables as people save them give the clean table's result, or a message."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainalign.data.readers.matrices import read_matrix
from brainalign.data.readers.response_tables import read_responses
from brainalign.data.readers.tables import read_table
from brainalign.errors import UserError
from brainalign.layout import slug
from brainalign.results.tsv import format_value
from brainalign.study.dataset_keys import MatrixOptions

WORDS = [
    "NA",
    '"Who',
    "null",
    "None",
    'goes?"',
    "naïve,",
    "привет",
    "猫",
    "a;b",
    '"Yes"',
    "007",
    "n/a",
    "=1+1",
]
TIMED = pd.DataFrame({"text": WORDS, "onset": np.arange(len(WORDS)) * 0.25 + 0.125})
VALUES = pd.DataFrame(
    np.random.default_rng(0).standard_normal((9, 3)).round(6) * 100,
    columns=["left IFG", "STG", "x"],
)


def saved(frame, path="t.csv", before="", edit=str, encode=str.encode, **options):
    Path(path).write_bytes(encode(before + edit(frame.to_csv(**{"index": False} | options))))
    return path


def as_r_writes(frame, separator):
    quoting = {"quoting": csv.QUOTE_NONNUMERIC, "doublequote": False, "escapechar": "\\"}
    rows = frame.set_axis((frame.index + 1).astype(str))
    return saved(rows, sep=separator, index=True, index_label=False, **quoting)


def workbook(frame, notes=(), **options):
    with pd.ExcelWriter("t.xlsx") as writer:
        frame.to_excel(writer, index=False, **options)
        for row in writer.book.active.iter_rows():
            for own in row:
                own.data_type = "s" if own.data_type == "f" else own.data_type
        if options:
            writer.book.active["A1"] = "My table"
        for line in notes:
            writer.book.create_sheet("Notes", 0).append([line, 2026])
    return "t.xlsx"


FORMS = {
    "csv": saved,
    "tsv": lambda frame: saved(frame, sep="\t"),
    "tsv typed by hand": lambda frame: saved(
        frame, sep="\t", quoting=csv.QUOTE_NONE, quotechar="\a"
    ),
    "all quoted": lambda frame: saved(frame, sep="\t", quoting=csv.QUOTE_ALL),
    "semicolons and decimal commas": lambda frame: saved(frame, sep=";", decimal=","),
    "tabs and decimal commas": lambda frame: saved(frame, sep="\t", decimal=","),
    "quoted decimal commas": lambda frame: saved(frame, decimal=","),
    "bom and crlf": lambda frame: saved(frame, before="\ufeff", lineterminator="\r\n"),
    "blank rows": lambda frame: saved(
        frame, before="\n", edit=lambda text: text.replace("\n", "\n\n,,\n", 4)
    ),
    "title": lambda frame: saved(frame, before="Study 2, final version\n\n", sep="\t"),
    "padded title": lambda frame: saved(frame, before="Study 2;;\n", sep=";"),
    "row numbers": lambda frame: saved(frame, index=True),
    "trailing separator": lambda frame: saved(frame, lineterminator=",\n"),
    "excel's unicode text": lambda frame: saved(
        frame, sep="\t", lineterminator="\r\n", encode=lambda text: text.encode("utf-16")
    ),
    "gzip": lambda frame: saved(
        frame, "t.csv.gz", encode=lambda text: gzip.compress(text.encode())
    ),
    "R with spaces": lambda frame: as_r_writes(frame, " "),
    "R with tabs": lambda frame: as_r_writes(frame, "\t"),
    "xlsx with notes": lambda frame: workbook(frame, notes=["Checked in the year"]),
    "xlsx": workbook,
    "xlsx with a title": lambda frame: workbook(frame, startrow=2),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("header", [["text", "onset"], ["TEXT", " Onset "]])
def test_stimulus_tables(here, form, header):
    found = read_table(FORMS[form](TIMED.set_axis(header, axis=1)), ["text"])
    assert found.texts("text") == WORDS
    assert found.numbers("onset").tolist() == TIMED["onset"].tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("columns", [1, 3])
def test_response_tables(here, form, columns):
    frame = VALUES.iloc[:, :columns]
    found = read_matrix(FORMS[form](frame))
    assert found.names == list(frame.columns)
    np.testing.assert_allclose(found.values, frame)


@pytest.mark.parametrize("separator", [" ", "   ", "\t", ",", ", ", ";"])
@pytest.mark.parametrize("header", ["", "# A title above the numbers", "0 1 2"])
def test_response_tables_without_names(here, separator, header):
    np.savetxt(
        "t.txt",
        VALUES,
        delimiter=separator,
        header=header.replace("0 1 2", separator.join("012")),
        comments="",
    )
    found = read_matrix("t.txt")
    assert found.names is None
    np.testing.assert_allclose(found.values, VALUES)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("columns", [["text"], ["text", "group"], ["group", "text"]])
def test_excels_default_csv_with_cells_of_several_lines(here, separator, columns):
    texts = ["Naïve café—“so”…", 'One line,\n\nand "another".', "Œuvre"]
    frame = pd.DataFrame({"text": texts, "group": 1})[columns]
    path = saved(frame, sep=separator, encode=lambda text: text.encode("cp1252"))
    assert read_table(path, ["text"]).texts("text") == texts


def test_a_quotation_over_several_rows_swallows_none(here):
    Path("t.csv").write_text('text,onset\n"Who,1\ngoes,2\nthere?",3\n')
    assert read_table("t.csv", ["text"]).texts("text") == ['"Who', "goes", 'there?"']
    Path("t.csv").write_text('text\tonset\tnote\n"Who\t1\t\ngoes?"\t2\t\n')
    assert read_table("t.csv", ["text"]).texts("text") == ['"Who', 'goes?"']
    Path("t.csv").write_text('text,id\nOne,1\n"Line, one\nline two",2\n')
    assert read_table("t.csv", ["text"]).texts("text") == ["One", "Line, one\nline two"]


def test_one_column_as_r_writes_it(here):
    assert read_table(as_r_writes(TIMED[["text"]], " "), ["text"]).texts("text") == WORDS


def test_a_workbook_of_several_tables_needs_its_sheet_named(here):
    with pd.ExcelWriter("t.xlsx") as writer:
        for name, frame in (("old", -VALUES), ("new", VALUES)):
            frame.to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(UserError, match=r"sheets old, new\. Name one as `sheet`"):
        read_matrix("t.xlsx")
    np.testing.assert_allclose(read_matrix("t.xlsx", MatrixOptions(sheet="new")).values, VALUES)


def test_one_column_of_sentences_keeps_its_commas_and_quotes(here):
    texts = ["Well, no; never.", '"Stop," she said.', '"Yes."']
    Path("t.txt").write_text("\n".join(["Text", *texts]))
    assert read_table("t.txt", ["text"]).texts("text") == texts
    assert read_table(saved(pd.DataFrame({"text": texts})), ["text"]).texts("text") == texts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\tb\n1.5\t2.5\n1.5\n2.5\t3.5\n", "line 3: 1 cells"),
        (b"a,b\n1.5,2\n3,oops\n", "line 3: 'oops' is not a number"),
        (b"a,b\noops,2\n3,4.5\n", "line 2: 'oops' is not a number"),
        (b"a,b\n1.5,oops\n3,4.5\n5,6\n", "line 2: 'oops' is not a number"),
        (b"0,5\n1,25\n2,75\n", "decimal comma or two numbers"),
        (b"a\tb\n1,234\t987\n2,345\t654\n", "decimals or thousands"),
        (b"a;b\n1.234,5;2\n3,5;4\n", "not a number"),
        (b"a,a\n1.5,2\n", "distinct names"),
        (b",a\n2,0.5\n0,0.7\n1,0.1\n", "head it 'id'"),
        ("область\n1.5\n".encode("cp1251"), "Save it as UTF-8"),
        ("é\n1.5\n".encode() + b"\xe9", "Save it as UTF-8"),
        ("don’t\n1.5\n".encode("mac_roman"), "Save it as UTF-8"),
        (b"PAR1\x15\x00\x15", r"binary \.csv file, and that format is not supported"),
        (b"\n\n", "is empty"),
        (b"a,b\n", "no row of numbers"),
    ],
)
def test_ambiguous_or_broken_responses_are_refused(here, content, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_matrix("t.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("words,time\na,1\n", "no header with a column named text"),
        ("text,onset\nWell, no,1\n", "line 2: more cells"),
        ("text,onset\na,1\n,2\n", "line 3: 'text' is empty"),
        ("text,onset\na,1\nb,NA\n", "line 3: 'onset' must be a number"),
        ("text,onset,Onset\na,1,2\n", "two columns named onset"),
        ("text,onset\na,1\ntext,onset\n", "header stands here a second time"),
    ],
)
def test_broken_stimulus_tables_are_refused(here, content, message):
    Path("t.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        found = read_table("t.csv", ["text"])
        found.texts("text"), found.numbers("onset")


@given(st.text(min_size=1), st.text(min_size=1))
def test_names_become_distinct_harmless_path_parts(first, second):
    assert (slug(first) == slug(second)) == (first == second)
    assert slug(first)[0] not in ".-" and not set(slug(first)) & set("/\\ $`'\"{}*;\0")
    assert slug("all") != "all"


def test_text_is_never_a_formula_but_numbers_keep_their_sign():
    assert [format_value(value) for value in ("=1+1", "@x", "-a", "a\tb", -0.5, float("nan"))] == [
        "'=1+1",
        "'@x",
        "'-a",
        "a b",
        "-0.5",
        "NA",
    ]


@pytest.mark.parametrize("name", ["Time (s)", "anything", "volume"])
def test_a_column_that_numbers_the_rows_is_no_response(here, name):
    found = read_responses(saved(VALUES.assign(**{name: 2.0 * np.arange(9)})), tr=2)
    assert found.names == list(VALUES.columns)


@pytest.mark.parametrize(
    ("columns", "tr", "message"),
    [
        ({"volume": [0, 1, 2, 4, 5, 6, 7, 8, 9]}, 2, "Every volume needs its row"),
        ({"time": 10 + 2 * np.arange(9)}, 2, "first row is taken to lie at 0 s"),
        ({"time": 1.5 * np.arange(9)}, 2, "2 s apart"),
        ({"order": [3, 1, 2, 4, 5, 6, 7, 8, 9]}, 0, "head it 'id'"),
    ],
)
def test_such_a_column_exposes_missing_or_shuffled_rows(here, columns, tr, message):
    with pytest.raises(UserError, match=message):
        read_responses(saved(VALUES.assign(**columns)), tr)


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize("columns", [1, 3])
def test_a_censored_volume_is_never_skipped(here, form, columns):
    censored = VALUES.iloc[:, :columns].copy()
    censored.iloc[4] = np.nan
    np.testing.assert_allclose(read_responses(FORMS[form](censored), tr=2).values, censored)
    assert (
        len(read_responses(saved(VALUES, edit=lambda text: text.replace("\n", "\n\n")), 2).values)
        == 9
    )
