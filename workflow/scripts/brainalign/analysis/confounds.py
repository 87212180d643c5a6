"""The confounds of each sentence or word. They always come from the original text."""

import numpy as np

from brainalign.aliases import Array, Settings
from brainalign.analysis.assignment import place_of
from brainalign.data.dataset import Stimuli
from brainalign.data.tables import column_key
from brainalign.encoding.folds import place_in_group
from brainalign.errors import UserError, suggestion


def item_confounds(stimuli: Stimuli, settings: Settings) -> Array:
    """items × confounds. Summed per volume, a narrative's become word rate and character rate."""
    columns: list = [
        [len(text.split()) for text in stimuli.text],
        [len(text) for text in stimuli.text],
    ]
    if stimuli.kind == "sentences" and stimuli.group:
        columns.append(stimuli.columns.get("place in passage", place_in_group(stimuli.group)))
    for name in settings["confounds"]:
        if column_key(name) not in stimuli.columns:
            raise UserError(
                f"{place_of(settings)}.confounds: the stimuli have no column '{name}' with a "
                f"number in every row. {suggestion(name, stimuli.columns)}"
            )
        columns.append(stimuli.columns[column_key(name)])
    return np.array(columns, float).T
