"""Words and their times, from TextGrids, from Gentle and from tables."""

import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

from brainalign.data.readers.stimulus_tables import StimulusFiles, StimulusOptions
from brainalign.data.readers.textgrid import read_words
from brainalign.data.stimulus_checks import checked_stimuli
from brainalign.errors import UserError
from brainalign.study.sources import SourceFile
from support.listeners import save_gentle, save_textgrid, written

FORMS = ["long", "short", "chronological"]
MARKERS = [
    "sentence_start",
    "[laughs]",
    "br",
    "{BR}",
    "{LG",
    "(BR}",
    "<p:>",
    "#",
    "<sil>",
    "",
    "NS",
]


def read(path, transcript=None, **options):
    transcripts = [SourceFile(path=written("story.txt", transcript))] if transcript else []
    options = StimulusOptions(tr=2, **options)
    return StimulusFiles(
        stimuli=[SourceFile(path=path)], transcripts=transcripts, options=options
    ).read()


def each_second(labels):
    return [(second, second + 0.5, label) for second, label in enumerate(labels)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_every_form_of_textgrid_with_the_quirks_of_real_exports(here, form, encoding):
    words = [(-0.4, 1e-05, "naïve"), (1e-05, 2.0001, '"Oh!"'), (2.0, 3.0, "[1] = 2 !")]
    path = save_textgrid("a.TextGrid", [("phone", each_second("AB")), ("word", words)] * 2, form)
    Path(path).write_text(Path(path).read_text("utf-8"), encoding)
    found = read(path)
    assert found.text == [word[2] for word in words] and found.onset.tolist() == [-0.4, 1e-5, 2]
    assert read(path, tier="3").text == ["a", "b"]


@given(st.lists(st.text('ab "![]1.=', min_size=1).map(lambda text: f"x{text}x"), min_size=1))
def test_textgrids_read_as_praatio_wrote_them(labels):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("beats", [(0.25, "1")], 0, 99))
    grid.addTier(textgrid.IntervalTier("any name", each_second(labels), 0, 99))
    with tempfile.TemporaryDirectory() as folder:
        for form in ("long_textgrid", "short_textgrid"):
            grid.save(path := f"{folder}/a.TextGrid", form, True)
            found = read_words(path, StimulusOptions())
            assert [(word.start, word.end, word.text) for word in found] == each_second(labels)


def test_unclear_or_broken_textgrids_are_refused(here):
    path = save_textgrid("a.TextGrid", [("words", each_second("ab")), ("words", each_second("c"))])
    with pytest.raises(UserError, match=r"set `tier`.*words \(1\), words \(2\)"):
        read(path)
    written(path, Path(path).read_text()[:-30])
    with pytest.raises(UserError, match="Is it whole"):
        read(path)


@pytest.mark.parametrize("kind", ["TextGrid", "tsv"])
def test_markers_are_no_words_and_capitals_are_no_shouting(here, kind):
    labels = ["SO", *MARKERS, "I'M", "<unk>", "50", "HERE", "sentence_end"]
    pd.DataFrame(each_second(labels), columns=["onset", "end", "word"]).to_csv("a.tsv", sep="\t")
    save_textgrid("a.TextGrid", [("words", each_second(labels))])
    found = read(f"a.{kind}")
    assert found.text == ["so", "i'm", "50", "here"] and found.onset.tolist() == [0, 12, 14, 15]
    assert "br" in [word.lower() for word in read(f"a.{kind}", silences=["sp"]).text]


def test_capitals_and_brackets_in_ordinary_text_stay(here):
    labels = ["The", "BBC", "(and", "I)", "said", "+", "NO!"]
    assert read(save_textgrid("a.TextGrid", [("words", each_second(labels))])).text == labels


def test_an_unknown_word_takes_its_spelling_from_the_transcript(here):
    said = "<unk> met the small boat near <unk> <unk> um and then she saw the old <unk>"
    path = save_textgrid("a.TextGrid", [("words", each_second(said.upper().split()))])
    found = read(path, "Quillon met the small boat near Upper Zed, and then she saw the old Yew.")
    assert " ".join(found.text) == (
        "Quillon met the small boat near Upper Zed, um and then she saw the old Yew."
    )


@pytest.mark.parametrize("ending", ["csv", "json"])
def test_gentle_places_unaligned_words_between_their_neighbours(here, ending):
    words = pd.DataFrame(
        {
            "text": ["So", "I", "was", "a", "NA", "black", "girl", "then", "too"],
            "onset": range(1, 10),
        }
    )
    save_gentle(".", words, {0, 3, 4, 8}, "So, I was a NA “black” girl then, too.")
    found = read(f"align.{ending}")
    assert found.onset == pytest.approx([1.7, 2, 3, 3.01, 4.505, 6, 7, 8, 8.01])
    assert found.quality["words placed between their neighbours"] == 4
    punctuated = ["So,", "I", "was", "a", "NA", "“black”", "girl", "then,", "too."]
    assert found.text == (punctuated if ending == "json" else words["text"].tolist())


@pytest.mark.parametrize(
    "other", [{"sentence": [1, 1, 2]}, {"sentence": "a b"}, {"text": "a b"}, {"text": "story"}]
)
def test_the_column_of_words_wins_over_that_of_their_sentences(here, other):
    pd.DataFrame(other | {"word": [*"abc"], "onset": [0, 1, 2]}).to_csv("a.csv", index=False)
    assert read("a.csv").text == [*"abc"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sentence,token,onset\n1,a,0\n1,b,1\n", "'sentence' holds numbers.*`text_column`"),
        ("word,onset\na,0\nb,1\nTotal,1\n", "line 4: 'Total' looks like a row of totals"),
        ("word,onset\na,0\nb,1\nTotal words,2\n", "looks like a row of totals"),
        ("word,onset\na,0\nb,1\n2,1\n", "line 4: '2' looks like a row of totals"),
        ("word,onset,section\na,5,1\nb,1,2\n", "`run_column`"),
    ],
)
def test_tables_that_would_be_misread_are_refused(here, content, message):
    with pytest.raises(UserError, match=message):
        checked_stimuli(read(written("a.csv", content)), "a.csv")
