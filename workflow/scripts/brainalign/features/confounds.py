"""The confounds of an experiment's rows. They always come from the original text.

Each column that is removed also takes some signal with it, the more so the smaller the test fold.
The default confounds are therefore listed in order of need, and a fold takes as many as it can
afford. Those that the study adds come first, and are always removed.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from brainalign.arrays import DUST, Array, place_in_group
from brainalign.data.stimuli import Narrative, Sentences, Stimuli
from brainalign.errors import UserError, suggestion
from brainalign.features.splines import natural_spline, response_shapes
from brainalign.features.timeline import Timeline, delayed
from brainalign.features.word_count import word_count
from brainalign.labels import column_key
from brainalign.study.experiment_keys import Confounding

_MOST_PLACES, _TIME_KNOTS = 50, 15


@dataclass
class Confounds:
    """`columns` is rows × any. Every fold takes the first `always` of them."""

    columns: Array
    always: int

    def count(self, rows: int) -> int:
        """How many of the leading columns a fold takes, given the rows on its smaller side."""
        affordable = min(rows // 3, round(1.7 * rows**0.5))
        return min(self.always + affordable, self.columns.shape[1])


@dataclass
class _Family:
    """Ever finer columns of one confound. The j-th has the rank `first + j · step`."""

    columns: Array
    first: float
    step: float


def _added_confounds(stimuli: Stimuli, names: list[str], delays: int, test_rows: int) -> Array:
    """items × the confounds that the study names. `test_rows` is the size of the smallest fold."""
    for name in (name for name in names if column_key(name) not in stimuli.columns):
        raise UserError(
            f"`confounds`: the stimuli have no column '{name}' with a number in every row. "
            f"{suggestion(name, stimuli.columns)}"
        )
    if 3 * (columns := len(names) * delays) > test_rows:
        raise UserError(
            f"`confounds`: these take {columns} columns{' with their delays' * (delays > 1)}, "
            f"which is more than a third of the {test_rows} rows of the smallest test fold. "
            "Removing them would remove the signal too. Use fewer confounds or fewer `folds`. So "
            "many predictors belong in a joint fit: give them an entry of `models` with "
            "`features`, and list that under `controls`."
        )
    values = [stimuli.columns[column_key(name)] for name in names]
    return np.array(values, float).reshape(len(names), len(stimuli.text)).T


def sentence_confounds(stimuli: Sentences, confounding: Confounding, test_rows: int) -> Confounds:
    """Return smooth functions of the word and character counts, and each place in the passage."""
    added = _added_confounds(stimuli, confounding.confounds, 1, test_rows)
    words, characters = _lengths(stimuli)
    families = [_Family(natural_spline(words), 0, 3), _Family(natural_spline(characters), 1, 4)]
    if stimuli.group:
        place = np.array(stimuli.columns.get("place in passage", place_in_group(stimuli.group)))
        categories = place[:, None] == np.unique(place)[:_MOST_PLACES]
        families.append(_Family(np.column_stack([place, categories]), 2, 1.75))
    if confounding.confound_model == "linear":
        return _all_of([added, *(family.columns[:, :1] for family in families)])
    return _in_order_of_need(added, families)


def narrative_confounds(
    stimuli: Narrative,
    confounding: Confounding,
    test_rows: int,
    timeline: Timeline,
    sources: Array,
    seconds: Array | None,
) -> Confounds:
    """Return smooth functions of the word and character rates, speech, and time in the run.

    `sources` has the slots that make up each row, and `seconds` each row's time since its
    run's first word, or None for a subject with one run. The columns are not yet detrended.
    """
    named = _added_confounds(stimuli, confounding.confounds, len(timeline.delays), test_rows)
    words, characters, *others = (
        timeline.rate(values) for values in [*_lengths(stimuli), *named.T]
    )
    added = delayed(np.reshape(others, (len(others), timeline.slots)).T, sources)
    if confounding.confound_model == "linear":
        return _all_of([added, delayed(np.column_stack([words, characters]), sources)])
    shapes = response_shapes(timeline.delays * stimuli.tr)

    def responses_to(series: Array) -> Array:
        return delayed(series[:, None].astype(float), sources) @ shapes

    by_word_rate, curved = responses_to(words), natural_spline(words)
    families = [
        _Family(by_word_rate, 0, 1),
        _Family(responses_to(characters), 0.5, 2),
        _Family(responses_to(words >= 0.5), 1.5, 1.5),
        # The response may saturate with each volume's words, or with their sum over the delays.
        _Family(responses_to(curved[:, 1]), 2.2, 2.5),
        _Family(natural_spline(by_word_rate[:, 0])[:, 1:4], 2.8, 4),
        _Family(responses_to(curved[:, 2]), 6, 3),
        _Family(responses_to(natural_spline(characters)[:, 1]), 7, 3),
    ]
    # Within one run, no fold can learn another's time course.
    if seconds is not None:
        time = np.log(np.maximum(seconds, 0) + 5)
        families.append(
            _Family(natural_spline(time, np.array([time.min(), time.max()]), _TIME_KNOTS), 0.8, 0.6)
        )
    return _in_order_of_need(added, families)


def _lengths(stimuli: Stimuli) -> tuple[Array, Array]:
    words = np.array([word_count(text) for text in stimuli.text], float)
    return words, np.array([len(text) for text in stimuli.text], float)


def _all_of(parts: list[Array]) -> Confounds:
    columns = np.hstack(parts).astype(float)
    return Confounds(columns, columns.shape[1])


def _in_order_of_need(added: Array, families: list[_Family]) -> Confounds:
    ranked = sorted(
        (
            (family.first + place * family.step, column)
            for family in families
            for place, column in enumerate(family.columns.T)
        ),
        key=lambda pair: pair[0],
    )
    defaults = _independent((column for _, column in ranked), len(added))
    # A column of zeros stands in where nothing varies, so that the baseline has a design.
    columns = np.column_stack([added, *(defaults or [np.zeros(len(added))])])
    return Confounds(columns, added.shape[1])


def _independent(columns: Iterable[Array], rows: int) -> list[Array]:
    """Those that add something to a constant and the columns before them."""
    basis, kept = np.full((rows, 1), rows**-0.5), []
    for column in columns:
        rest = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(rest)) > 10 * DUST * np.linalg.norm(column):
            basis = np.column_stack([basis, rest / length])
            kept.append(column)
    return kept
