"""Stimuli from a user's table, and the checks that all stimuli pass."""

import re
import unicodedata
from collections import Counter

import numpy as np

from brainalign.aliases import Settings
from brainalign.data.dataset import Stimuli
from brainalign.data.readers.tables import ID_COLUMNS, Table, label_key, read_table
from brainalign.errors import UserError, listing
from brainalign.limits import check_limit

_TEXT_COLUMNS = ("text", "sentence", "word")
_LONGEST_TYPICAL_GAP = 20.0
_CLOSERS = "\"'”’»)]"


def text_columns(settings: Settings) -> tuple[str, ...]:
    return (settings["text_column"],) if "text_column" in settings else _TEXT_COLUMNS


def read_stimuli(settings: Settings) -> Stimuli:
    parts = []
    transcripts = {
        file.get("run"): file["path"] for file in settings["files"].get("transcript", [])
    }
    for file in settings["files"]["stimuli"]:
        path, run = file["path"], label_key(file.get("run", "1"))
        if path.lower().endswith(".textgrid") and settings["kind"] == "narrative":
            from brainalign.data.readers.textgrid import read_textgrid

            if transcripts and file.get("run") not in transcripts:
                raise UserError(f"{path} has no transcript: use {{run}} in both paths or neither.")
            parts.append(read_textgrid(path, transcripts.get(file.get("run")), run, settings))
        elif transcripts:
            raise UserError(f"{path}: `transcript` applies only to a narrative's .TextGrid.")
        elif settings["kind"] == "narrative":
            parts.append(timed_words(read_table(path, text_columns(settings)), run, settings))
        elif len(settings["files"]["stimuli"]) > 1:
            raise UserError(f"{path}: sentences must all stand in one table.")
        else:
            return _sentences(read_table(path, text_columns(settings)), settings)
    stimuli = join_runs(parts)
    stimuli.tr = settings["tr"]
    stimuli.onset = [onset - settings.get("first_volume_at", 0) for onset in stimuli.onset]
    return stimuli


def _sentences(table: Table, settings: Settings) -> Stimuli:
    def labels(*names: str) -> list[str] | None:
        return table.labels(name) if (name := table.first_of(names)) else None

    group = (
        table.labels(settings["group_column"])
        if "group_column" in settings
        else labels("group", "passage")
    )
    for name, cells in table.columns.items() if group is None else ():
        if re.search("passage|group|story|paragraph", name) and 1 < len(set(cells)) < len(cells):
            raise UserError(
                f"{table.path}: the column '{name}' seems to group the sentences, and folds that "
                f"ignore groups leak. Set `group_column: {name}`, or else rename the column."
            )
    text = table.texts(str(table.first_of(text_columns(settings))))
    return Stimuli(
        "sentences",
        text,
        labels(*ID_COLUMNS),
        group,
        labels("fold"),
        columns=table.numeric_columns(),
    )


def timed_words(table: Table, run: str, settings: Settings) -> Stimuli:
    text = table.texts(str(table.first_of(text_columns(settings))))
    labels = table.labels("run") if "run" in table.columns else [run] * len(text)
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    return Stimuli(
        "narrative",
        text,
        runs=list(places),
        run=[places[label] for label in labels],
        onset=table.numbers("onset").tolist(),
        columns=table.numeric_columns(),
    )


def join_runs(parts: list[Stimuli]) -> Stimuli:
    joined = Stimuli("narrative", [])
    for part in parts:
        joined.run += [len(joined.runs) + run for run in part.run]
        joined.runs += part.runs
        joined.text += part.text
        joined.onset += part.onset
        joined.quality |= part.quality
    if len(set(joined.runs)) < len(joined.runs):
        raise UserError(f"Several stimulus files hold the same run: {listing(joined.runs)}.")
    for name in sorted(set.intersection(*(set(part.columns) for part in parts))):
        joined.columns[name] = [value for part in parts for value in part.columns[name]]
    return joined


def finish_stimuli(stimuli: Stimuli, where: str) -> None:
    """Tidy the text, refuse what would give a wrong number, and add the optional confounds."""
    check_limit("words" if stimuli.kind == "narrative" else "sentences", len(stimuli.text), where)
    check_limit("characters in one stimulus", max(map(len, stimuli.text)), where)
    stimuli.text = [" ".join(unicodedata.normalize("NFC", text).split()) for text in stimuli.text]
    if "" in stimuli.text:
        raise UserError(f"{where}: stimulus {stimuli.text.index('') + 1} is empty.")
    if stimuli.kind == "narrative":
        _check_timing(stimuli, where)
        _check_stories_differ(stimuli, where)
        _add_optional_confounds(stimuli)
        return
    if twice := [name for name, count in Counter(stimuli.ids or []).items() if count > 1]:
        raise UserError(f"{where}: the ids {listing(twice)} stand in more than one row.")
    if stimuli.fold:
        check_not_in_two_folds(stimuli.text, stimuli.fold, where)


def sentence_key(text: str) -> str:
    return text.casefold().rstrip(".!? ")


def check_not_in_two_folds(texts: list[str], folds: list, where: str) -> None:
    first: dict[str, int] = {}
    for row, text in enumerate(texts):
        if folds[earlier := first.setdefault(sentence_key(text), row)] != folds[row]:
            raise UserError(
                f"{where}: {text!r} is stimulus {earlier + 1} and stimulus {row + 1}, which lie in "
                "two folds, so it would be tested on what it was trained on. Put both in one fold "
                "or group, or list it once and give its responses as repeats."
            )


def _check_timing(stimuli: Stimuli, where: str) -> None:
    run, onset = np.array(stimuli.run), np.array(stimuli.onset)
    steps, same_run = np.diff(onset), np.diff(run) == 0
    for word in np.flatnonzero((np.diff(run) < 0) | (same_run & (steps < 0)))[:1] + 1:
        raise UserError(
            f"{where}: word {word + 1}, {stimuli.text[word]!r} at {onset[word]:g} s, is out of "
            "order. List the words run by run in order of onset; several runs need a `run` "
            "column."
        )
    gaps = steps[same_run & (steps > 0)]
    if len(gaps) and np.median(gaps) > _LONGEST_TYPICAL_GAP:
        raise UserError(
            f"{where}: onsets typically lie {np.median(gaps):g} apart and reach {onset.max():g}, "
            "which looks like milliseconds. Give them in seconds."
        )
    if onset.min() < -60 or any(onset[run == index].max() < 0 for index in set(stimuli.run)):
        raise UserError(
            f"{where}: onsets begin at {onset.min():g} s, long before the first volume. Onsets "
            "count from each run's first volume; see `first_volume_at`."
        )
    check_limit("volumes in one run", onset.max() / stimuli.tr, where)


def _check_stories_differ(stimuli: Stimuli, where: str) -> None:
    """By phrases of eight words, since two transcripts of one story seldom agree throughout."""
    words: list[list[str]] = [[] for _ in stimuli.runs]
    for run, text in zip(stimuli.run, stimuli.text, strict=True):
        words[run] += re.findall(r"\w+", text.casefold())
    first_told: dict[tuple[str, ...], str] = {}
    for label, own in zip(stimuli.runs, words, strict=True):
        phrases = {tuple(own[start : start + 8]) for start in range(len(own) - 7)}
        told = Counter(first_told.setdefault(phrase, label) for phrase in phrases)
        for earlier, shared in told.items():
            if earlier != label and shared > 0.6 * len(own):
                raise UserError(
                    f"{where}: runs {earlier} and {label} hold the same words, or nearly, so a "
                    "model would be tested on the story that it was trained on. Keep one, or give "
                    "them as {repeat}s."
                )


def _add_optional_confounds(stimuli: Stimuli) -> None:
    onset, own = np.array(stimuli.onset), stimuli.columns
    # Without durations, the time to the next word stands in for the pause.
    end = onset + np.array(own.get("duration", 0.0))
    pause = np.where(np.diff(stimuli.run) == 0, np.maximum(onset[1:] - end[:-1], 0), 0)
    own.setdefault("pauses", [*pause.tolist(), 0.0])
    ends = (text.rstrip(_CLOSERS).endswith((*".!?…。",)) for text in stimuli.text)
    own.setdefault("sentence_ends", [float(flag) for flag in ends])
