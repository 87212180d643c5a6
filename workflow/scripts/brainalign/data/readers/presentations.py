"""One subject's files, put in the order of the stimuli and averaged over their repeats."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import Array, place_in_group
from brainalign.data.missing_rows import missing_rows, with_gaps_marked
from brainalign.data.readers.number_tables import Matrix
from brainalign.data.recording import Recording
from brainalign.data.recording_checks import from_runs
from brainalign.data.repeats import Repeat, average_repeats
from brainalign.data.run_store import RunStore, StoredRun
from brainalign.data.stimuli import Narrative, Sentences
from brainalign.errors import UserError, listing
from brainalign.labels import label_key
from brainalign.study.sources import SourceFile

_PARTLY_MISSING = "rows missing from one repeat or more"


@dataclass
class Presentation:
    """The volumes × targets of one hearing of a story, with any gaps marked."""

    story: str
    values: StoredRun
    path: str


def each_repeat(values: Array) -> list[Array]:
    """List a file's rows × targets. An array of three axes holds several."""
    return list(values) if values.ndim == 3 else [values]


def sentence_recording(
    matrices: Iterable[tuple[SourceFile, Matrix]], stimuli: Sentences, listed_ids: list[str] | None
) -> Recording:
    """Match rows to sentences by their ids, or else by their order."""
    count, places, parts, path = len(stimuli.text), list[int](), list[Array](), ""
    # Without an id column, a stimulus's id is its row number.
    row_of = {name: row for row, name in enumerate(stimuli.ids or map(str, range(1, count + 1)))}
    for file, matrix in matrices:
        path, ids = file.path, listed_ids or matrix.ids
        if file.id:
            ids = [label_key(file.id)] * matrix.values.shape[-2]
        elif ids is None and file.run:
            raise UserError(f"{path}: sentences spread over {{run}} files need an 'id' column.")
        if unknown := [name for name in ids or [] if name not in row_of]:
            source = "'id' column" if stimuli.ids else "row numbers, as it has no 'id' column"
            raise UserError(
                f"{path}: the ids {listing(unknown)} are not among the stimulus table's {source}."
            )
        for values in each_repeat(matrix.values):
            if len(values) != (wanted := len(ids or row_of)):
                hint = " It looks transposed: save it as stimuli × targets."
                source = "`response_ids`" if ids else "the stimulus table"
                raise UserError(
                    f"{path} has {len(values)} rows, but {source} has {wanted}."
                    + hint * (values.shape[1] == wanted)
                )
            places += [row_of[name] for name in ids or row_of]
            parts.append(values)
    if lacking := sorted(set(range(count)) - set(places)):
        raise UserError(
            f"{path} has no response to the stimuli with ids "
            f"{listing(np.array([*row_of])[lacking])}. Give a missing trial as a row of NaN."
        )
    rows, number = np.array(places), np.array(place_in_group(places))
    values = with_gaps_marked(np.concatenate(parts) if parts[1:] else parts[0])
    repeats = [Repeat(rows[number == k], values[number == k]) for k in range(number.max() + 1)]
    means, halves = average_repeats(repeats, count, drift=False)
    recording = Recording(means, halves=halves, gaps_marked=True)
    if len(repeats) > 1 and (gaps := len(set(rows[missing_rows(values)]))):
        recording.quality[_PARTLY_MISSING] = gaps
    return recording


def narrative_recording(
    presentations: list[Presentation], stimuli: Narrative, store: RunStore
) -> Recording:
    """Average the presentations of each story, and stack the stories."""
    by_story: dict[str, list[Presentation]] = defaultdict(list)
    for presentation in presentations:
        by_story[presentation.story].append(presentation)
    runs, halves, gaps = {}, {}, 0
    for story, heard in by_story.items():
        volumes = np.arange(heard[0].values.shape[0])
        if any(other.values.shape[0] != len(volumes) for other in heard):
            raise UserError(
                f"The repeats of {heard[0].path} differ in length. Cut them to the same volumes, "
                "or fill the shorter ones up with rows of NaN."
            )
        runs[story] = heard[0].values
        if len(heard) > 1:
            repeats = [Repeat(volumes, presentation.values.read()) for presentation in heard]
            mean, of_run = average_repeats(repeats, len(volumes), drift=True)
            runs[story] = store.put(mean.astype(np.float32))
            if of_run is not None:
                halves[story] = of_run.astype(np.float32)
            gaps += int(np.any([missing_rows(repeat.values) for repeat in repeats], axis=0).sum())
    recording = from_runs(runs, stimuli, {story: by_story[story][0].path for story in runs})
    start, repeated, recording.gaps_marked = 0, [], True
    for run in recording.runs:
        if (of_run := halves.get(stimuli.names[run.story])) is not None:
            repeated.append((np.arange(start, start + run.length), of_run))
        start += run.length
    if repeated:
        recording.repeated = np.concatenate([rows for rows, _ in repeated])
        recording.halves = np.concatenate([values for _, values in repeated], axis=1)
        recording.quality["stories averaged over repeats"] = len(repeated)
    if gaps:
        recording.quality[_PARTLY_MISSING] = gaps
    return recording
